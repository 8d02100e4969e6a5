"""Times the GPU back ends beside PyTorch, with and without transfers. The networks have seeded random weights."""

import argparse
import itertools
import multiprocessing
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path
from typing import Any

import torch

import proa
from bench.accuracy import relative_error
from bench.worker import median_ms

NETWORKS = ["resnet50", "mobilenetv2_100", "bert_base", "vit_base_patch16_224"]
SECONDS = 0.4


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


def record_pytorch(network: Any, sample: Any, compiled: bool) -> tuple[Callable[[], None], Callable[[], Any]]:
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

    # The graph reads the weights, so they have to live as long.
    def on_device(_weights: Any = network) -> None:
        graph.replay()
        torch.cuda.synchronize()

    def from_host() -> Any:
        resident.copy_(sample)
        graph.replay()
        return result.cpu()

    return on_device, from_host


def time_proa(path: Path, sample: Any, exact: Any, backend: str, precision: str) -> str:
    feed = {"x": sample.numpy()}
    firsts = []
    for _ in ("first", "again"):
        start = time.perf_counter()
        context = proa.load(path, backends=[backend], precision=precision).context()
        [result] = context.run(feed).values()
        firsts.append(f"{time.perf_counter() - start:.2f} s")
    times = f"{median_ms(partial(context.run, feed), SECONDS):.3f} ms"
    if backend == "cuda":
        resident = {"x": sample.cuda()}
        times += f", {median_ms(partial(context.run, resident, context.run(resident)), SECONDS):.3f} ms on the device"
    return f"{times}, error {relative_error(result, exact):.1e}, first result {' then '.join(firsts)}"


def measure(name: str, batch: int, precision: str, arguments: argparse.Namespace, ready: Barrier, turn: Lock) -> None:
    """All cases are exported and compiled side by side, and then timed one at a time."""
    try:
        torch.set_num_threads(1)
        torch.set_grad_enabled(False)
        network, sample = make_network(name, batch)
        path = arguments.folder / f"{name}_{batch}_{precision}.onnx"
        torch.onnx.export(network, (sample,), path, opset_version=17, dynamo=False, input_names=["x"])
        dtype = torch.float16 if precision == "fp16" else torch.float32
        wide, narrow = (sample.double(), sample.to(dtype)) if sample.is_floating_point() else (sample, sample)
        exact = network.double().cuda()(wide.cuda()).cpu().numpy()
        on_device, from_host = record_pytorch(network.to(dtype), narrow, arguments.compile)
    finally:
        ready.wait()
    with turn:
        case = f"{name} batch {batch} {precision}"
        for backend in arguments.backends:
            print(f"{case} {backend}: {time_proa(path, sample, exact, backend, precision)}")
        times = f"{median_ms(from_host, SECONDS):.3f} ms, {median_ms(on_device, SECONDS):.3f} ms on the device"
        print(f"{case} pytorch: {times}, error {relative_error(from_host().float().numpy(), exact):.1e}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exported models go")
    parser.add_argument("--networks", nargs="+", default=NETWORKS, choices=NETWORKS)
    parser.add_argument("--backends", nargs="*", default=["cuda"])
    parser.add_argument("--precision", nargs="+", default=["exact"], choices=["exact", "fp16"])
    parser.add_argument("--batch", nargs="+", type=int, default=[1])
    parser.add_argument("--compile", action="store_true", help="freeze and torch.compile, which takes minutes")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    cases = list(itertools.product(arguments.networks, arguments.batch, arguments.precision))
    spawner = multiprocessing.get_context("spawn")
    shared = arguments, spawner.Barrier(len(cases)), spawner.Lock()
    processes = [spawner.Process(target=measure, args=case + shared) for case in cases]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))


if __name__ == "__main__":
    main()
