"""Times the GPU back ends beside PyTorch, with and without transfers. The networks have seeded random weights."""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch

import proa
from bench.accuracy import relative_error
from bench.worker import median_ms

NETWORKS = ["resnet50", "mobilenetv2_100", "bert_base", "vit_base_patch16_224"]


def make_network(name: str, batch: int) -> tuple[Any, Any]:
    torch.manual_seed(0)
    if name == "bert_base":
        import transformers

        bert = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
        whole = bert.forward
        bert.forward = lambda tokens: whole(tokens).last_hidden_state
        return bert.eval(), torch.randint(30522, (batch, 128))
    import timm

    network = timm.create_model(name, **({"zero_init_last": False} if name == "resnet50" else {}))
    # Without measured batch statistics, activations die away and the outputs prove nothing.
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], network)
    return network.eval(), torch.randn(batch, 3, 224, 224)


def time_pytorch(network: Any, sample: Any, compiled: bool) -> tuple[float, float]:
    """One CUDA graph, without TF32: from device to device, and from host to host."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    network, resident = network.cuda(), sample.cuda()
    if compiled:
        network = torch.compile(network, options={"freezing": True})
    graph = torch.cuda.CUDAGraph()
    for _ in range(3):
        network(resident)
    with torch.cuda.graph(graph):
        result = network(resident)

    def on_device() -> None:
        graph.replay()
        torch.cuda.synchronize()

    def from_host() -> None:
        resident.copy_(sample)
        graph.replay()
        result.cpu()

    return median_ms(on_device, 1), median_ms(from_host, 1)


def measure(name: str, arguments: argparse.Namespace) -> None:
    network, sample = make_network(name, arguments.batch)
    path = arguments.folder / f"{name}_{arguments.batch}.onnx"
    if not path.exists():
        torch.onnx.export(network, (sample,), path, opset_version=17, dynamo=False, input_names=["x"])
    feed = {"x": sample.numpy()}
    exact = network.double().cuda()((sample.double() if sample.is_floating_point() else sample).cuda()).cpu().numpy()
    for backend in arguments.backends:
        start = time.perf_counter()
        context = proa.load(path, backends=[backend], precision=arguments.precision).context()
        [result] = context.run(feed).values()
        first = time.perf_counter() - start
        times = f"{median_ms(partial(context.run, feed), 1):.3f} ms"
        if backend == "cuda":
            resident = {"x": sample.cuda()}
            times += (
                f", or {median_ms(partial(context.run, resident, context.run(resident)), 1):.3f} ms without transfers"
            )
        print(f"{name} {backend}: {times}, error {relative_error(result, exact):.1e}, first result in {first:.2f} s")
    dtype = torch.float16 if arguments.precision == "fp16" else torch.float32
    sample = sample.to(dtype) if sample.is_floating_point() else sample
    on_device, from_host = time_pytorch(network.to(dtype), sample, arguments.compile)
    print(f"{name} pytorch: {from_host:.3f} ms, or {on_device:.3f} ms without transfers", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exported models go")
    parser.add_argument("--networks", nargs="+", default=NETWORKS, choices=NETWORKS)
    parser.add_argument("--backends", nargs="*", default=["cuda"])
    parser.add_argument("--precision", default="exact", choices=["exact", "fp16"])
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--compile", action="store_true", help="freeze and torch.compile, about a minute for each")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        for name in arguments.networks:
            measure(name, arguments)


if __name__ == "__main__":
    main()
