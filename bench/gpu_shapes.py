"""Times `cuda` where sizes change: BERT at a new length on every call, and a detector with NMS in its graph."""

import argparse
import itertools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

import proa
from bench.gpu import make_network
from bench.worker import median_ms

# It follows a YOLOX, whose rows are four numbers of a box, a likelihood, and a score for each class.
SUPPRESSION = """<ir_version: 10, opset_import: ["": {opset}]>
    g (float[1,n,85] rows) => (int64[m,3] kept, float[1,m,4] found) {{
        boxes, likely, classes = Split<axis=2, split=[4,1,80]>(rows)
        weighted = Mul(classes, likely)  scores = Transpose<perm=[0,2,1]>(weighted)
        most = Constant<value=int64[1]{{20}}>()  overlap = Constant<value=float[1]{{0.45}}>()
        least = Constant<value=float[1]{{0.001}}>()  column = Constant<value=int64{{2}}>()
        kept = NonMaxSuppression<center_point_box=1>(boxes, scores, most, overlap, least)
        index = Gather<axis=1>(kept, column)  found = Gather<axis=1>(boxes, index) }}"""


def time_bert(folder: Path) -> None:
    network, sample = make_network("bert_base", 1)
    path = folder / "bert_base_free.onnx"
    torch.onnx.export(
        network, (sample,), path, opset_version=17, dynamo=False, input_names=["x"], dynamic_axes={"x": {1: "n"}}
    )
    context, network = proa.load(path, backends=["cuda"]).context(), network.cuda()
    lengths = np.random.default_rng(0).permutation(np.arange(16, 257))
    feeds = itertools.cycle([np.ones((1, length), np.int64) for length in lengths])
    ours = median_ms(lambda: context.run({"x": next(feeds)}), 2)
    theirs = median_ms(lambda: network(torch.from_numpy(next(feeds)).cuda()).cpu(), 2)
    print(f"BERT at 16 to 256 tokens: {ours:.3f} ms; eager PyTorch {theirs:.3f} ms")


def time_detector(path: Path) -> None:
    yolox = onnx.load(path)
    ending: Any = onnx.parser.parse_model(SUPPRESSION.format(opset=yolox.opset_import[0].version))
    ending.ir_version = yolox.ir_version
    content = onnx.compose.merge_models(yolox, ending, [(yolox.graph.output[0].name, "rows")]).SerializeToString()
    for backends in ["cpu"], ["cuda"], ["cuda", "cpu"]:
        model = proa.load(content, backends=backends)
        feed = {model.inputs[0].name: np.random.default_rng(0).uniform(0, 255, (1, 3, 416, 416)).astype(np.float32)}
        ms = median_ms(partial(model.context().run, feed), 1)
        print(f"YOLOX with NMS on {','.join(backends)}: {ms:.3f} ms, {len(model.run(feed)['kept'])} boxes")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu_shapes", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exported model goes")
    parser.add_argument("yolox", type=Path, help="yolox_nano.onnx")
    arguments = parser.parse_args()
    time_detector(arguments.yolox)
    with torch.no_grad():
        time_bert(arguments.folder)


if __name__ == "__main__":
    main()
