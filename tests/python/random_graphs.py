"""Random valid ONNX graphs, rich in what rewrites and kernels fuse. A graph is a list of seeds, one for each step, so
leaving some out gives a smaller valid graph."""

import math
import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 21
MOST_ELEMENTS = 40_000
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 33]


class Misfit(Exception):
    """A step does not suit the value that it drew."""


@dataclass
class Value:
    name: str
    shape: tuple
    is_exact: bool = False  # no rounding went into it, so a comparison or a quantization of it cannot flip
    quantization: tuple = ()  # the names of its scale and zero point
    requantized: int = 0  # how often in a row; each may flip a step


def need(holds):
    if not holds:
        raise Misfit


class Graph:
    def __init__(self, seeds):
        self.nodes, self.constants, self.types, self.inputs, self.feed, self.values = [], {}, {}, [], {}, []
        self.reseed(seeds[0])
        axes = self.pick(0, 1, 1, 2, 2, 2, 2, 3)
        sides = SIZES if axes < 3 else SIZES[:7]
        self.add_input([self.pick(1, 1, 2, 3), self.pick(*SIZES)] + [self.pick(*sides) for _ in range(axes)])
        for seed in seeds[1:]:
            self.reseed(seed)
            step, known = self.pick(*STEPS), len(self.nodes)
            floats = [value for value in self.values if not value.quantization]
            try:
                self.values.append(step(self, floats[-1] if self.chance(0.7) else self.pick(*floats)))
            except Misfit:
                del self.nodes[known:]
        read = {name for node in self.nodes for name in node.input}
        self.reseed(seeds[0])
        self.outputs = [value for value in self.values if value.name not in read or self.chance(0.08)]

    def reseed(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, likelihood):
        return self.random.random() < likelihood

    def axis(self, x):
        return self.random.randrange(len(x.shape))

    def add_input(self, shape):
        name = f"x{len(self.feed)}"
        self.feed[name] = self.numbers.standard_normal(shape, np.float32)
        self.types[name] = helper.make_tensor_type_proto(TensorProto.FLOAT, shape)
        is_free = self.chance(0.3)
        declared = [None if is_free and self.chance(0.6) else size for size in shape]
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, declared))
        self.values.append(Value(name, tuple(shape), True))
        return self.values[-1]

    def constant(self, data, dtype=None):
        array = np.asarray(data, dtype or (np.float32 if isinstance(data, float) else None))
        name = f"c{len(self.constants)}"
        self.constants[name] = numpy_helper.from_array(array, name)
        self.types[name] = helper.make_tensor_type_proto(self.constants[name].data_type, array.shape)
        return name

    def weights(self, *shape, scale=1.0):
        return (self.numbers.standard_normal(shape) * scale).astype(np.float32)

    def op(self, op, *operands, exact=False, **attributes):
        """An operand is a Value, a constant's name, None, or data for a constant."""
        names = [
            x.name if isinstance(x, Value) else x or "" if x is None or isinstance(x, str) else self.constant(x)
            for x in operands
        ]
        node = helper.make_node(op, names, [f"v{len(self.types)}"], **attributes)
        try:
            types = {name: self.types[name] for name in names if name}
            data = {name: self.constants[name] for name in names if name in self.constants}
            inferred = onnx.shape_inference.infer_node_outputs(onnx.defs.get_schema(op, OPSET), node, types, data)
        except onnx.shape_inference.InferenceError as error:
            raise Misfit from error
        self.types |= inferred
        shape = tuple(size.dim_value for size in inferred[node.output[0]].tensor_type.shape.dim)
        need(0 < len(shape) <= 5 and min(shape) > 0 and math.prod(shape) <= MOST_ELEMENTS)
        self.nodes.append(node)
        return Value(node.output[0], shape, exact and all(x.is_exact for x in operands if isinstance(x, Value)))

    def partner(self, x):
        """Another value of the same shape."""
        known = [value for value in self.values if value.shape == x.shape and not value.quantization]
        return self.pick(*known) if known and self.chance(0.8) else self.add_input(x.shape)

    def model(self):
        read = {name for node in self.nodes for name in node.input}
        outputs = [helper.make_empty_tensor_value_info(value.name) for value in self.outputs]
        constants = [tensor for name, tensor in self.constants.items() if name in read]
        graph = helper.make_graph(self.nodes, "random", self.inputs, outputs, constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


def window(g, x, dilates=True):
    need(len(x.shape) >= 3)
    sizes = (
        [g.pick(1, 3, 3, 3, 2, 5, 7)] * (len(x.shape) - 2)
        if g.chance(0.7)
        else [g.pick(1, 2, 3, 4) for _ in x.shape[2:]]
    )
    pads = [size // 2 for size in sizes] * 2 if g.chance(0.7) else [g.random.randrange(size) for size in sizes * 2]
    dilation = g.pick(1, 1, 1, 2) if dilates else 1
    need(all(n + pads[i] + pads[i + len(sizes)] > (sizes[i] - 1) * dilation for i, n in enumerate(x.shape[2:])))
    return {
        "kernel_shape": sizes,
        "pads": pads,
        "strides": [g.pick(1, 1, 1, 2, 3)] * len(sizes),
        "dilations": [dilation] * len(sizes),
    }


def filter_for(g, x):
    attributes, channels = window(g, x), x.shape[1]
    groups = g.pick(1, 1, 1, channels, channels, 2 - channels % 2)
    outputs = groups * (g.pick(1, 1, 1, 2) if groups > 1 else g.pick(*SIZES, channels, channels, 32, 70))
    depth = channels // groups * math.prod(attributes["kernel_shape"])
    return g.weights(outputs, channels // groups, *attributes["kernel_shape"], scale=depth**-0.5), attributes | {
        "group": groups
    }


def convolve(g, x):
    weights, attributes = filter_for(g, x)
    return g.op("Conv", x, weights, *([g.weights(len(weights))] if g.chance(0.6) else []), **attributes)


def convolve_transposed(g, x):
    attributes = window(g, x)
    weights = g.weights(x.shape[1], g.pick(*SIZES), *attributes["kernel_shape"], scale=x.shape[1] ** -0.5)
    return g.op("ConvTranspose", x, weights, g.weights(weights.shape[1]), **attributes)


def pool(g, x):
    attributes = window(g, x, dilates=False)
    if g.chance(0.5):
        return g.op("MaxPool", x, exact=True, **attributes)
    return g.op("AveragePool", x, count_include_pad=g.pick(0, 1), **attributes)


def resize(g, x):
    need(len(x.shape) == 4)
    if g.chance(0.5):
        return g.op(
            "Resize",
            x,
            None,
            np.float32([1, 1, 2, g.pick(1, 2)]),
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
            exact=True,
        )
    return g.op("Resize", x, None, None, [*x.shape[:2], g.pick(*SIZES), g.pick(*SIZES)], mode="linear")


def normalize_channels(g, x):
    need(len(x.shape) >= 3)
    scale, shift, mean = (g.weights(x.shape[1]) for _ in range(3))
    if g.chance(0.7):
        return g.op("BatchNormalization", x, scale, shift, mean, mean**2 + 0.5)
    return g.op("InstanceNormalization", x, scale, shift, epsilon=1e-2)


def normalize_rows(g, x):
    scale, shift = g.weights(x.shape[-1]), g.weights(x.shape[-1])
    if g.chance(0.3):
        return g.op("LayerNormalization", x, scale, shift, epsilon=1e-2)
    axes = [g.pick(-1, -1, g.axis(x))]
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes)) if g.chance(0.6) else x
    square = g.op("Pow", centred, 2.0) if g.chance(0.5) else g.op("Mul", centred, centred)
    deviation = g.op("Sqrt", g.op("Add", g.op("ReduceMean", square, axes), 1e-2))
    return g.op("Add", g.op("Mul", g.op("Div", centred, deviation), scale), shift)


def activate(g, x):
    exact = g.pick("Relu", "Relu", "Relu", "Abs", "Neg", None, None, None, None, None)
    if exact:
        return g.op(exact, x, exact=True)
    return g.op(
        g.pick("Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "LeakyRelu", "Gelu", "Elu", "Softplus", "Erf", "Sin"), x
    )


def spell_activation(g, x):
    """As exporters write them, now and then with a constant that spoils the pattern."""
    off = g.pick(1.0, 1.0, 1.0, 1.1)
    match g.pick("silu", "gelu", "hard_swish", "clip", "prelu", "leaky"):
        case "silu":
            return g.op("Mul", x, g.op("Sigmoid", x))
        case "gelu":
            return g.op("Mul", g.op("Mul", x, g.op("Add", g.op("Erf", g.op("Div", x, 2**0.5 * off)), 1.0)), 0.5)
        case "hard_swish":
            return g.op("Div", g.op("Mul", x, g.op("Clip", g.op("Add", x, 3.0), 0.0, 6.0 * off)), 6.0)
        case "clip":
            return g.op("Clip", x, g.pick(None, 0.0, -1.0), g.pick(0.5, 6.0), exact=True)
        case "prelu":
            return g.op("PRelu", x, along_one_axis(g, x))
    return g.op("Max", x, g.op("Mul", x, g.pick(0.1, 1.5, -0.2)))


def along_one_axis(g, x):
    axis = g.pick(min(1, len(x.shape) - 1), g.axis(x))
    return g.weights(x.shape[axis], *[1] * (len(x.shape) - 1 - axis))


def combine(g, x):
    op = g.pick("Add", "Add", "Add", "Sub", "Mul", "Mul", "Min", "Max")
    other = g.partner(x) if g.chance(0.6) else g.pick(0.0, 1.0, -0.7, along_one_axis(g, x), along_one_axis(g, x))
    return g.op(op, *g.pick((x, other), (other, x)), exact=op in ("Min", "Max"))


def excite(g, x):
    need(len(x.shape) >= 3)
    return g.op("Mul", x, g.op("Sigmoid", g.op("GlobalAveragePool", x)))


def multiply(g, x):
    weights = g.weights(x.shape[-1], g.pick(*SIZES, 70, x.shape[-1]), scale=x.shape[-1] ** -0.5)
    if len(x.shape) == 2 and g.chance(0.5):
        return g.op("Gemm", x, weights.T.copy(), g.weights(weights.shape[1]), transB=1, alpha=g.pick(1.0, 0.5))
    return g.op("MatMul", x, weights)


def attend(g, x):
    rank = len(x.shape)
    need(rank >= 2)
    keys = g.op("Transpose", g.partner(x), perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = g.op(*g.pick(("Mul",), ("Div",)), g.op("MatMul", x, keys), 0.7)
    if g.chance(0.5):
        scores = g.op("Add", scores, np.triu(np.full(scores.shape[-2:], g.pick(-1e4, -np.inf), np.float32), 1))
    return g.op("MatMul", g.op("Softmax", scores, axis=-1), g.partner(x))


def soften(g, x):
    axis = g.axis(x)
    if g.chance(0.6):
        return g.op(g.pick("Softmax", "LogSoftmax"), x, axis=axis)
    powers = g.op("Exp", g.op("Sub", x, g.op("ReduceMax", x, [axis])))
    return g.op("Div", powers, g.op("ReduceSum", powers, [axis]))


def reduce(g, x):
    if g.chance(0.2):
        return g.op("CumSum", x, g.axis(x), reverse=g.pick(0, 1), exclusive=g.pick(0, 1))
    op = g.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2")
    return g.op(op, x, sorted({g.axis(x), g.axis(x)}), keepdims=g.pick(0, 1, 1))


def transpose(g, x):
    return g.op("Transpose", x, perm=g.random.sample(range(len(x.shape)), len(x.shape)), exact=True)


def reshape(g, x):
    axis = g.axis(x)
    factor = g.pick(*(n for n in range(1, x.shape[axis] + 1) if x.shape[axis] % n == 0))
    middle, rest = ([-1], x.shape[axis + 2 :]) if g.chance(0.5) else ([factor, -1], x.shape[axis + 1 :])
    return g.op("Reshape", x, [*[0] * axis, *middle, *rest], exact=True)


def move(g, x):
    axis, rank = g.axis(x), len(x.shape)
    size = x.shape[axis]
    match g.pick("slice", "slice", "concat", "concat", "pad", "tile", "gather", "shuffle"):
        case "slice":
            start, end, step = g.pick((0, size // 2, 1), (size // 2, 99, 1), (1, -1, 1), (0, 99, 2), (-1, -99, -1))
            return g.op("Slice", x, [start], [end], [axis], [step], exact=True)
        case "concat":
            return g.op("Concat", x, *(g.partner(x) for _ in range(g.pick(1, 1, 2))), axis=axis, exact=True)
        case "pad":
            pads = [g.random.randrange(min(n, 3)) if i >= g.pick(1, 2, 2) else 0 for i, n in [*enumerate(x.shape)] * 2]
            return g.op(
                "Pad",
                x,
                pads,
                g.pick(0.0, 0.0, 1.0),
                mode=g.pick("constant", "constant", "reflect", "edge"),
                exact=True,
            )
        case "tile":
            return g.op("Tile", x, [2 if i == axis else 1 for i in range(rank)], exact=True)
        case "gather":
            return g.op("Gather", x, g.numbers.integers(-size, size, g.pick((), (3,), (2, 2))), axis=axis, exact=True)
    need(rank == 4 and x.shape[1] % 4 == 0)
    return g.op("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"), exact=True)


def jump(g, x):
    need(x.is_exact)
    if g.chance(0.5):
        return g.op("Where", g.op(g.pick("Greater", "LessOrEqual"), x, 0.0), g.partner(x), x, exact=True)
    narrow = g.op("Cast", x, to=g.pick(TensorProto.FLOAT16, TensorProto.INT32), exact=True)
    return g.op("Cast", narrow, to=TensorProto.FLOAT, exact=True)


def quantize(g, x, requantized):
    dtype = g.pick(np.int8, np.uint8)
    pair = g.constant(g.random.uniform(0.01, 0.05)), g.constant(np.iinfo(dtype).min + g.pick(0, 100, 128), dtype)
    codes = g.op("QuantizeLinear", x, *pair)
    return Value(codes.name, codes.shape, quantization=pair, requantized=requantized)


def run_quantized(g, _):
    """One layer between DequantizeLinear and QuantizeLinear."""
    known = [value for value in g.values if value.quantization]
    source = known[-1] if known and g.chance(0.7) else quantize(g, g.pick(*(v for v in g.values if v.is_exact)), 0)
    x = g.op("DequantizeLinear", source, *source.quantization)

    def quantized_weights(weights, axis):
        others = tuple(i for i in range(weights.ndim) if i != axis) if g.chance(0.6) else None
        scales = np.abs(weights).max(others, keepdims=True) / np.float32(127)
        codes = np.round(weights / scales).astype(np.int8)
        scales = scales.ravel() if others else scales.reshape(())
        return g.op("DequantizeLinear", codes, scales, np.zeros(scales.shape, np.int8), axis=axis)

    match g.pick("conv", "conv", "product", "add", "pool"):
        case "conv":
            weights, attributes = filter_for(g, x)
            y = g.op("Conv", x, quantized_weights(weights, 0), **attributes)
        case "product":
            y = g.op("MatMul", x, quantized_weights(g.weights(x.shape[-1], g.pick(*SIZES), scale=0.3), 1))
        case "add":
            other = g.pick(
                source,
                *(value for value in known if value.shape == x.shape and value.requantized <= source.requantized),
            )
            y = g.op("Add", x, g.op("DequantizeLinear", other, *other.quantization))
        case _:
            y = g.op("MaxPool", x, **window(g, x, dilates=False))
    return quantize(g, g.op("Relu", y) if g.chance(0.3) else y, source.requantized + 1)


STEPS = [
    *[convolve, activate, combine, move] * 3,
    *[spell_activation, multiply, transpose, run_quantized] * 2,
    *[
        convolve_transposed,
        pool,
        resize,
        normalize_channels,
        normalize_rows,
        excite,
        attend,
        soften,
        reduce,
        reshape,
        jump,
    ],
]


def seeds_of(number):
    draw = random.Random(number)
    return [draw.getrandbits(32) for _ in range(draw.randint(3, 22))]
