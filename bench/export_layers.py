"""Writes small models of one kind of layer each, in seeded random shapes, for `python -m bench FOLDER`."""

import argparse
import math
import random
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

CHANNELS = [8, 12, 16, 24, 32, 40, 48, 64, 72, 96, 128, 160, 256, 320]
KINDS = [
    "conv",
    "pointwise",
    "depthwise",
    "grouped",
    "transposed",
    "line",
    "volume",
    "pool",
    "resize",
    "norm",
    "concat",
    "product",
]


class Network:
    """The layer lies between a cheap convolution and a mean, so each engine runs it in the layout that it likes."""

    def __init__(self, draw: random.Random, channels: int, sides: list[int]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.numbers, self.shape, self.last = np.random.default_rng(draw.getrandbits(32)), [1, 2, *sides], "x"
        self.add("Conv", self.weights(channels, 2, *[1] * len(sides)))
        self.add("Relu" if draw.random() < 0.5 else "HardSwish")

    def weights(self, *shape: int) -> Any:
        return self.numbers.standard_normal(shape, np.float32) / np.float32(math.prod(shape[1:]) ** 0.5)

    def add(self, op: str, *operands: Any, **attributes: Any) -> str:
        names = [
            operand if isinstance(operand, str) else f"c{len(self.nodes)}_{i}" for i, operand in enumerate(operands)
        ]
        self.constants += [
            numpy_helper.from_array(x, name) for x, name in zip(operands, names, strict=True) if not isinstance(x, str)
        ]
        self.nodes.append(helper.make_node(op, [self.last, *names], [f"v{len(self.nodes)}"], **attributes))
        self.last = self.nodes[-1].output[0]
        return self.last

    def serialize(self) -> bytes:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)
        y = helper.make_tensor_value_info(self.add("GlobalAveragePool"), TensorProto.FLOAT, [None] * len(self.shape))
        graph = helper.make_graph(self.nodes, "layer", [x], [y], self.constants)
        return bytes(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
        )


def make_layer(kind: str, draw: random.Random) -> tuple[str, bytes]:
    inputs, outputs = draw.choice(CHANNELS), draw.choice(CHANNELS)
    axes = {"line": 1, "volume": 3}.get(kind, 2)
    pixels = math.exp(draw.uniform(math.log(20_000), math.log(500_000))) / max(inputs, outputs)
    sides = [max(round(pixels ** (1 / axes) * draw.uniform(0.7, 1.4)), 4) for _ in range(axes)]
    size = 1 if kind == "pointwise" else draw.choice([3, 3, 3, 5, 7] if axes < 3 else [3])
    stride, dilation = draw.choice([(1, 1), (1, 1), (1, 1), (2, 1), (2, 1), (1, 2)])
    window = {"kernel_shape": [size] * axes, "strides": [stride] * axes, "pads": [size // 2] * 2 * axes}
    net = Network(draw, inputs, sides)
    if kind == "transposed":
        net.add("ConvTranspose", net.weights(inputs, outputs, size - 1, size - 1), strides=[2, 2])
    elif kind == "pool":
        kind = draw.choice(["MaxPool", "AveragePool"])
        net.add(kind, **window)
    elif kind == "resize":
        kind = draw.choice(["nearest", "linear"])
        net.add("Resize", "", np.array([1, 1, 2, 2], np.float32), mode=kind)
    elif kind == "norm":
        net.add("InstanceNormalization", net.weights(inputs), net.weights(inputs))
    elif kind == "concat":
        before = net.last
        net.add("Conv", net.weights(outputs, inputs, 1, 1))
        net.add("Concat", before, axis=1)
        net.add("Conv", net.weights(inputs, inputs + outputs, 1, 1))
    elif kind == "product":
        net.add("Transpose", perm=[0, 2, 3, 1])
        net.add("MatMul", net.weights(outputs, inputs).T.copy())
        net.add("Softmax")
    else:
        groups = {"depthwise": inputs, "grouped": draw.choice([2, 4])}.get(kind, 1)
        outputs = inputs if kind == "depthwise" else outputs
        weights = net.weights(outputs, inputs // groups, *[size] * axes)
        net.add("Conv", weights, net.weights(outputs), group=groups, dilations=[dilation] * axes, **window)
    net.add("Relu")
    return f"{kind}_{'x'.join(map(str, sides))}_{inputs}to{outputs}_k{size}s{stride}d{dilation}", net.serialize()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.export_layers", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=72)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    draw = random.Random(arguments.seed)
    for index in range(arguments.count):
        name, content = make_layer(KINDS[index % len(KINDS)], draw)
        (arguments.folder / f"{name}.onnx").write_bytes(content)


if __name__ == "__main__":
    main()
