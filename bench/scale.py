"""Times loading and running as graphs and inputs grow. The cells are microseconds for each node, or each item."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from onnx import NodeProto, TensorProto, helper

import proa
from bench.worker import median_ms

COUNTS = [1000, 10_000, 100_000]
FEED = {"x": np.ones((4, 8), np.float32)}


def chain(count: int) -> bytes:
    """Softmax keeps the steps from all fusing."""
    ops = ["Softmax", "Tanh", "Transpose", "Neg"]
    names = ["x", *(f"v{index}" for index in range(count - 1)), "y"]
    return serialize([helper.make_node(ops[i % 4], [names[i]], [names[i + 1]]) for i in range(count)])


def fan(count: int) -> bytes:
    names = [f"v{index}" for index in range(count - 1)]
    nodes = [helper.make_node(["Softmax", "Tanh"][index % 2], ["x"], [name]) for index, name in enumerate(names)]
    return serialize([*nodes, helper.make_node("Concat", names, ["y"], axis=0)])


def serialize(nodes: list[NodeProto]) -> bytes:
    x, y = helper.make_tensor_value_info("x", TensorProto.FLOAT, [4, 8]), helper.make_empty_tensor_value_info("y")
    return bytes(
        helper.make_model(
            helper.make_graph(nodes, "g", [x], [y]), opset_imports=[helper.make_opsetid("", 21)]
        ).SerializeToString()
    )


def first_result_us(content: bytes, **options: object) -> float:
    begin = time.perf_counter()
    proa.load(content, **options).run(FEED)
    return (time.perf_counter() - begin) * 1e6


def row(name: str, cost_us: Callable[[int], float], counts: list[int]) -> None:
    print(f"| {name} |", " | ".join(f"{cost_us(count) / count:.3g}" for count in counts), "|", flush=True)


def main() -> None:
    print("| Load and first result |", " | ".join(f"{count:,} nodes" for count in COUNTS), "|\n|---|--:|--:|--:|")
    settings: dict[str, dict[str, object]] = {
        "": {},
        ", dataflow": {"executor": "dataflow"},
        ", scheduled over `cpu` and `opencl`": {"backends": ["cpu", "opencl"]},
    }
    for build in chain, fan:
        contents = {count: build(count) for count in COUNTS}
        for name, options in settings.items():
            first_result_us(contents[COUNTS[0]], **options)
            times = {count: first_result_us(content, **options) for count, content in contents.items()}
            row(build.__name__ + name, times.__getitem__, COUNTS)

    print("\n| Run | 100 images | 1,000 | 10,000 |\n|---|--:|--:|--:|")
    digits = proa.load(Path(__file__).parents[1] / "demo/digits.onnx", threads=1, resize={"image": (None, 1, 8, 8)})
    run = digits.context().run
    row(
        "digits",
        lambda count: 1000 * median_ms(partial(run, {"image": np.ones((count, 1, 8, 8), np.float32)}), 0.2),
        [100, 1000, 10_000],
    )


if __name__ == "__main__":
    main()
