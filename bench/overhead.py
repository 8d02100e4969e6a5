"""Times one call on a one-node model, from C and Python, and what a never-seen shape adds to a 1,000-node model."""

import statistics
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import proa

# The benchmark's programs are built beside the Python package.
PROGRAMS = Path(proa.__file__).parents[2] / "bench"
CHANNELS = 16


def save_chain(
    path: Path, nodes: list[onnx.NodeProto], shape: list[int | str], weights: list[onnx.TensorProto]
) -> None:
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)] for name in ("x", nodes[-1].output[0])
    ]
    graph = helper.make_graph(nodes, path.stem, ports[0], ports[1], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def save_deep_model(path: Path) -> None:
    """200 residual blocks of a mobile network, five nodes each."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    previous = "x"
    for block in range(200):
        spatial, mixing, a, b, c, d, result = (f"{name}{block}" for name in "smabcdy")
        for name, shape in ((spatial, (CHANNELS, 1, 3, 3)), (mixing, (CHANNELS, CHANNELS, 1, 1))):
            weights.append(numpy_helper.from_array(random.normal(0, 0.1, shape).astype(np.float32), name))
        nodes += [
            helper.make_node("Conv", [previous, spatial], [a], group=CHANNELS, pads=[1, 1, 1, 1]),
            helper.make_node("Relu", [a], [b]),
            helper.make_node("Conv", [b, mixing], [c]),
            helper.make_node("Add", [c, previous], [d]),
            helper.make_node("Relu", [d], [result]),
        ]
        previous = result
    save_chain(path, nodes, [1, CHANNELS, 4, "width"], weights)


def python_call_us(path: Path) -> float:
    names = {"model": proa.load(path, threads=1), "feed": {"x": np.zeros(8, np.float32)}}
    calls = 2000
    return statistics.median(timeit.repeat("model.run(feed)", globals=names, number=calls, repeat=101)) / calls * 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        one_node, deep = Path(folder, "one_node.onnx"), Path(folder, "deep.onnx")
        save_chain(one_node, [helper.make_node("Relu", ["x"], ["y"])], [8], [])
        save_deep_model(deep)
        subprocess.run([PROGRAMS / "proa_overhead", one_node], check=True)
        print(f"one call from Python: {python_call_us(one_node):.3f} us", flush=True)
        subprocess.run([PROGRAMS / "proa_overhead", deep, *map(str, range(48, 3, -1))], check=True)


if __name__ == "__main__":
    main()
