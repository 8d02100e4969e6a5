"""Small ONNX models for tests, and ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import proa
from support import assert_operator_close

BACKENDS = ["reference", "cpu"]
MICROSOFT = "com.microsoft"
IR_VERSION = 10
PLAIN_TYPE_NAMES = ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "BOOL"] + [
    f"{kind}{bits}" for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)
]


def oracle_session(source, *, optimised=False):
    """A function from a feed to the outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(source, options)
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(None, feed), strict=True))


def oracle(source, feed, *, optimised=False):
    return oracle_session(source, optimised=optimised)(feed)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def codes(*shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def ints(*values, dtype=np.int64):
    return np.array(values, dtype)


def declare(name, array, *, free=False):
    shape = [None] * array.ndim if free else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def parse(text, opset=21):
    """A model from a graph, and then any functions, in ONNX's text form."""
    header = f'<ir_version: {IR_VERSION}, opset_import: ["": {opset}, "{MICROSOFT}": 1, "local": 1]>'
    return onnx.parser.parse_model(header + text)


def with_constants(text, **constants):
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    return model


class Input:
    """An operand that is fed on each run. Plain arrays become initializers."""

    def __init__(self, array, *, free=False):
        self.array, self.free = np.asarray(array), free


def one_node(op, operands, *, opset=21, outputs=1, domain="", **attributes):
    """A model and its feed. Where no operand is an Input, the first becomes one; None leaves an operand out."""
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    results = [f"y{index}" for index in range(outputs)] if isinstance(outputs, int) else outputs
    given = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    if not any(isinstance(operand, Input) for operand in operands):
        given["x0"] = Input(given["x0"])
    fed = {name: operand for name, operand in given.items() if isinstance(operand, Input)}
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        op,
        [declare(name, operand.array, free=operand.free) for name, operand in fed.items()],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in given.items() if name not in fed],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return model, {name: operand.array for name, operand in fed.items()}


def load(model, **options):
    return proa.load(model.SerializeToString(), **options)


def assert_like_oracle(model, *feeds, steps=0):
    """On every back end, with one loaded model for all the feeds."""
    expected = [oracle(model.SerializeToString(), feed) for feed in feeds]
    for backend in BACKENDS:
        loaded = load(model, backends=[backend])
        for feed, wanted in zip(feeds, expected, strict=True):
            actual = loaded.run(feed)
            assert list(actual) == list(wanted)
            for name, value in actual.items():
                assert_operator_close(value, wanted[name], steps)
