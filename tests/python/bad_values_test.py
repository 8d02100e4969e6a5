"""Values that a run cannot take are errors, odd ones keep their meaning, and the caller's state is left alone."""

import ctypes
import platform

import numpy as np
import onnx
import pytest

import proa
from onnx_support import BACKENDS, Input, floats, ints, load, one_node, oracle, parse
from support import assert_operator_close, model_path

HUGE = 2**62
# The operator, its first operands, and for the last a good value and bad ones.
CASES = [
    ("Gather", [floats(3, 2)], [1], [[3], [-4], [HUGE]]),
    ("GatherElements", [floats(3)], [1], [[3], [-HUGE]]),
    ("GatherND", [floats(3, 2)], [[1, 1]], [[[1, 2]], [[HUGE, HUGE]]]),
    ("Div", [ints(7)], [2], [[0]]),
    ("Mod", [ints(7)], [2], [[0]]),
    ("Reshape", [floats(6)], [2, 3], [[4, 2], [-1, -1], [-2, 3], [HUGE, HUGE], [0, -HUGE]]),
    ("Expand", [floats(1, 2)], [3, 2], [[3, 3], [-5, 2], [HUGE, 2]]),
    ("Tile", [floats(2)], [2], [[-1], [HUGE]]),
    ("Pad", [floats(2)], [1, 1], [[-2, -2], [HUGE, HUGE]]),
    ("ConstantOfShape", [], [2, 2], [[-1, 2], [HUGE, 4], [2**35, 2**35]]),
    ("Range", [np.int64(0), np.int64(5)], 2, [0]),
    ("TopK", [floats(4)], [2], [[5], [-1]]),
    ("Slice", [floats(4), ints(0), ints(4), ints(0)], [2], [[0]]),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("op", "first", "good", "bad_ones"), CASES, ids=[case[0] for case in CASES])
def test_a_bad_value_names_its_node_and_the_context_goes_on(backend, op, first, good, bad_ones):
    model, feed = one_node(op, [*first, Input(np.int64(good))], outputs=2 if op == "TopK" else 1)
    context, expected = load(model, backends=[backend]).context(), oracle(model.SerializeToString(), feed)["y0"]
    for bad in bad_ones:
        with pytest.raises((proa.InvalidArgumentError, proa.OutOfMemoryError), match=op):
            context.run({f"x{len(first)}": bad})
        assert_operator_close(context.run(feed)["y0"], expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_least_integer_divided_by_minus_one_wraps(backend):
    for op, expected in ("Div", -(2**63)), ("Mod", 0):
        model, feed = one_node(op, [Input(ints(-(2**63))), Input(ints(-1))])
        assert load(model, backends=[backend]).run(feed)["y0"] == expected


DENORMALS = np.float32([1e-40, 3e-40, 2e-40] * 20_000)


@pytest.mark.parametrize(
    "text", ["Log(x)", "Div(x, x)", "Sqrt(x)", "Sign(x)", "Cast<to=11>(x)", "Cast<to=9>(x)", "ArgMax(x)", "Identity(x)"]
)
def test_denormals_count_where_they_make_a_difference(text):
    model = parse(f"g (float[n] x) => (float[] y) {{ y = {text} }}")
    model.graph.output[0].ClearField("type")
    expected = oracle(model.SerializeToString(), {"x": DENORMALS})["y"]
    assert_operator_close(load(model, threads=2).run({"x": DENORMALS})["y"], expected)


def test_products_take_denormals_for_zero_on_every_thread():
    model, feed = one_node("MatMul", [DENORMALS.reshape(-1, 100), np.ones((100, 100), np.float32)])
    assert not load(model, threads=2).run(feed)["y0"].any()


def test_the_floating_point_mode_is_neither_felt_nor_changed():
    libm, upward = ctypes.CDLL("libm.so.6"), 0x800 if platform.machine() == "x86_64" else 0x400000
    model, feed = one_node("Mul", [floats(100_000), floats(100_000, seed=1)])
    expected = load(model, threads=2).run(feed)["y0"]
    libm.fesetround(upward)
    try:
        actual = load(model, threads=2).run(feed)["y0"]
        kept = (np.float32([1]) + np.float32(1e-20)).item() > 1 and (DENORMALS[:1] * np.float32(2)).item() > 0
    finally:
        libm.fesetround(0)
    assert kept
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("change", ["none", "large mean", "outlier", "infinity"])
def test_winograd_is_right_in_every_element_on_trained_weights(change):
    model = onnx.load(model_path("super_resolution_10.onnx"))
    outputs = [node.output[0] for node in model.graph.node if node.op_type == "Conv"]
    image = np.random.default_rng(0).random((1, 1, 40, 40), np.float32) + 1000 * (change == "large mean")
    image[0, 0, 17, 22] = {"outlier": 1e5, "infinity": np.inf}.get(change, image[0, 0, 0, 0])
    options = {"outputs": outputs, "resize": {"input": image.shape}}
    fast, plain = load(model, **options), load(model, backends=["reference"], **options)
    assert "winograd" in {node.kernel for node in fast.placement({"input": image})}
    for actual, expected in zip(fast.run({"input": image}).values(), plain.run({"input": image}).values(), strict=True):
        assert_operator_close(actual, expected)


def test_a_norm_of_huge_values_does_not_overflow():
    rows = floats(1, 37)
    model, feed = one_node("LayerNormalization", [rows * np.float32([[1e30], [1e20], [1e3]]), np.ones(37, np.float32)])
    assert_operator_close(load(model).run(feed)["y0"], np.tile((rows - rows.mean()) / rows.std(), (3, 1)))
