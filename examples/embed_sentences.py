"""Ranks sentences by how close their meaning is to the first one's. Needs huggingface_hub and tokenizers."""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import proa

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def main(sentences: list[str]) -> None:
    model = proa.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(sentences)
    ids, mask = np.array([one.ids for one in encoded]), np.array([one.attention_mask for one in encoded])

    tokens = model.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})["last_hidden_state"]
    embeddings = (tokens * mask[..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    for similarity, sentence in sorted(zip(embeddings[1:] @ embeddings[0], sentences[1:], strict=True), reverse=True):
        print(f"{similarity:.2f} {sentence}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["A cat sleeps.", "Shares fell on Monday.", "The kitten takes a nap."])
