"""What ONNX's node tests leave out: older opsets, constant operands, free sizes and withdrawn operators."""

import numpy as np
import pytest

from onnx_support import Input, assert_like_oracle, codes, floats, ints, load, one_node, parse
from support import assert_operator_close

IMAGE = Input(floats(2, 4, 7, 6), free=True)
LAST = np.iinfo(np.int64).max
NO_FLOATS = np.float32([])
BOXES = np.float32([[0.5, 1, 5, 6.2], [-2, -1, 3, 9], [2, 2, 2, 2]])


def case(op, opset, *operands, **attributes):
    return pytest.param(op, opset, operands, attributes, id=f"{op}-{opset}")


def recurrent(op, gates, *extra, directions=1, **attributes):
    weights = [floats(directions, gates * 3, size) for size in (4, 3)]
    bias = floats(directions, gates * 6)
    x = Input(floats(5, 2, 4), free=True)
    return case(op, 14, x, *weights, bias, *extra, hidden_size=3, outputs=3 if op == "LSTM" else 2, **attributes)


CASES = [
    case("Clip", 7, IMAGE, min=-0.5),
    case("Clip", 11, IMAGE, np.float32(1), np.float32(-1)),
    case("Clip", 13, ints(2**62 + 1, 0, -(2**62)), np.int64(-(2**61) - 1), np.int64(2**62 - 1)),
    case("Softmax", 11, IMAGE, axis=1),
    case("LogSoftmax", 11, IMAGE, axis=-2),
    case("Hardmax", 11, IMAGE, axis=2),
    case("Slice", 9, IMAGE, starts=[1, -4], ends=[LAST, -1], axes=[1, 3]),
    case("Slice", 11, IMAGE, ints(-1, -100), ints(-LAST, -LAST), ints(2, 3), ints(-2, -1)),
    case("Split", 11, IMAGE, split=[1, 3], axis=1, outputs=2),
    case("Split", 13, IMAGE, axis=-1, outputs=3),
    case("Split", 18, IMAGE, axis=2, num_outputs=3, outputs=3),
    case("Squeeze", 11, floats(1, 3, 1), axes=[-1]),
    case("Unsqueeze", 11, IMAGE, axes=[-1, 1]),
    case("Reshape", 13, IMAGE, ints(0, -1, 0)),
    case("Flatten", 9, IMAGE, axis=4),
    case("Expand", 13, Input(floats(3, 1), free=True), ints(2, 1, 4)),
    case("Pad", 7, IMAGE, pads=[0, 0, 1, -2, 0, 0, -1, 3], value=1.5),
    case("Pad", 11, IMAGE, ints(0, 0, 3, 2, 0, 1, 0, 4), mode="reflect"),
    case("Pad", 19, IMAGE, ints(2, 1), None, ints(-1), mode="wrap"),
    case("ReduceSum", 11, IMAGE, axes=[0, -1], keepdims=0),
    case("ReduceMean", 13, IMAGE),
    case("ReduceL2", 18, IMAGE, Input(ints(-1, 1)), keepdims=0),
    case("ReduceLogSumExp", 13, floats(3, 4) * 200, axes=[1]),
    case("TopK", 9, IMAGE, k=2, axis=2, outputs=2),
    case("Scatter", 9, floats(3, 3), ints([1, 0, 2]), floats(1, 3)),
    case("Dropout", 7, IMAGE, ratio=0.5),
    case("Gemm", 7, floats(4, 3), floats(5, 4), floats(3, 1), transA=1, transB=1, alpha=0.5, beta=2.0),
    case("BatchNormalization", 7, IMAGE, *[floats(4, 7, 6, seed=i) ** 2 for i in range(4)], spatial=0),
    case("BatchNormalization", 9, floats(3, 4), *[floats(4, seed=i) ** 2 for i in range(4)]),
    case("GroupNormalization", 21, IMAGE, floats(4), floats(4, seed=1), num_groups=2),
    case("LRN", 13, IMAGE, size=3, alpha=0.3),
    case("Upsample", 7, IMAGE, scales=[1.0, 1.0, 1.5, 2.0]),
    case("Upsample", 9, IMAGE, np.float32([1, 1, 2, 3]), mode="linear"),
    case("Resize", 10, IMAGE, np.float32([1, 1, 0.6, 1.7])),
    case("Resize", 10, IMAGE, np.float32([1, 1, 0.6, 1.7]), mode="linear"),
    case("Resize", 11, IMAGE, NO_FLOATS, NO_FLOATS, ints(2, 4, 3, 11), mode="cubic"),
    case(
        "Resize", 11, IMAGE, NO_FLOATS, np.float32([1, 1, 2, 2]), coordinate_transformation_mode="tf_half_pixel_for_nn"
    ),
    case("Conv", 11, IMAGE, floats(6, 2, 2, 3), floats(6), group=2, strides=[2, 3], auto_pad="SAME_LOWER"),
    case("Conv", 11, Input(floats(1, 2, 9), free=True), floats(3, 2, 3), dilations=[2], pads=[3, 0]),
    case("ConvTranspose", 11, IMAGE, floats(4, 3, 3, 2), group=2, strides=[2, 3], auto_pad="SAME_UPPER"),
    case("ConvTranspose", 11, IMAGE, floats(4, 3, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    case("ConvTranspose", 11, IMAGE, floats(4, 3, 3, 3), strides=[2, 2], output_shape=[14, 10]),
    case("ConvTranspose", 10, IMAGE, floats(4, 3, 3, 3), strides=[2, 2], output_shape=[14, 10]),
    case("AveragePool", 7, IMAGE, kernel_shape=[3, 2], pads=[1, 1, 2, 0], count_include_pad=1),
    case("MaxPool", 12, IMAGE, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 0], ceil_mode=1, outputs=2),
    case(
        "MaxPool", 12, np.zeros((2, 2, 4, 5), np.uint8), kernel_shape=[3, 3], pads=[1] * 4, storage_order=1, outputs=2
    ),
    case("GlobalLpPool", 7, IMAGE, p=3),
    case("MaxRoiPool", 7, IMAGE, np.c_[np.float32([1, 0, 1]), BOXES], pooled_shape=[2, 3], spatial_scale=0.9),
    case("RoiAlign", 10, IMAGE, BOXES, ints(1, 0, 1), output_height=2, output_width=3),
    case("RoiAlign", 16, IMAGE, BOXES, ints(1, 0, 1), output_height=2, output_width=3),
    *[
        case("GridSample", 16, IMAGE, floats(2, 3, 5, 2) * 2, mode=mode, padding_mode=padding, align_corners=aligned)
        for mode in ("bilinear", "nearest", "bicubic")
        for padding in ("zeros", "border", "reflection")
        for aligned in (0, 1)
    ],
    case("Einsum", 12, floats(2, 3, 4), floats(4, 5), floats(5, 2), equation="bij,jk,kb->ib"),
    case("Einsum", 12, floats(3, 2, 3, 4), floats(2, 4), equation="i...ij,...j"),
    case("Einsum", 12, Input(floats(2, 1, 3, 4), free=True), floats(2, 5, 6, 4), equation="...qd,...kd->...qk"),
    case("Unique", 11, Input(codes(9, 2, dtype=np.int8) // 100, free=True), axis=0, sorted=0, outputs=4),
    case("NonZero", 9, np.zeros((2, 0), np.float32)),
    case("Det", 11, np.float32([[[0, 1, 2], [0, 3, 4], [5, 6, 7]], [[0, 1, 2], [0, 3, 4], [0, 6, 7]]])),
    case("DFT", 17, Input(floats(2, 7, 3, 1), free=True), np.int64(10), onesided=1),
    case("STFT", 17, Input(floats(2, 50, 1), free=True), np.int64(6), floats(16)),
    recurrent("LSTM", 4, ints(5, 2, dtype=np.int32), directions=2, direction="bidirectional", clip=0.7),
    recurrent("LSTM", 4, None, floats(1, 2, 3), floats(1, 2, 3, seed=1), floats(1, 9), input_forget=1),
    recurrent("GRU", 3, ints(3, 5, dtype=np.int32), direction="reverse", linear_before_reset=1),
    recurrent("GRU", 3, activations=["HardSigmoid", "LeakyRelu"], activation_alpha=[0.3, 0.1], activation_beta=[0.4]),
    recurrent("RNN", 1, directions=2, direction="bidirectional", activations=["Relu", "Tanh"]),
    case("Affine", 7, IMAGE, alpha=2.0, beta=-1.0),
    case("ImageScaler", 7, IMAGE, scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]),
    case("Crop", 7, IMAGE, border=[1, 2, 0, 1]),
    case("Crop", 7, IMAGE, border=[1, 2, 0, 1], scale=[3, 2]),
]


@pytest.mark.parametrize(("op", "opset", "operands", "attributes"), CASES)
def test_operator(op, opset, operands, attributes):
    assert_like_oracle(*one_node(op, operands, opset=opset, **attributes))


def test_group_normalization_18_scales_whole_groups():
    x, scale, bias = floats(2, 4, 5), floats(2), floats(2, seed=1)
    old, feed = one_node("GroupNormalization", [x, scale, bias], opset=18, num_groups=2)
    new, _ = one_node("GroupNormalization", [x, scale.repeat(2), bias.repeat(2)], num_groups=2)
    assert_operator_close(load(old).run(feed)["y0"], load(new).run(feed)["y0"])


@pytest.mark.parametrize(
    "steps",
    [
        "k = Constant<value_float=0.7>() t = Mul(f, k) r = Floor(t)",
        "k = Constant<value_float=0.7>() t = Mul(k, f) r = Ceil(t)",
        "k = Constant<value_float=3.0>() t = Div(f, k) r = Ceil(t)",
        "k = Constant<value_float=3.0>() r = Div(f, k)",
    ],
)
def test_sizes_computed_in_floats_stay_symbolic(steps):
    model = parse(
        "g (float[h,w] x) => (float[?,?] y) { s = Shape(x) f = Cast<to=1>(s) "
        + steps
        + " n = Cast<to=7>(r) y = ConstantOfShape(n) }"
    )
    assert_like_oracle(model, *[{"x": floats(size, 10)} for size in (0, 1, 9, 10, 20, 31)])
    assert load(model, resize={"x": [None, 0]}).outputs[0].shape[1] == 0


def test_reshape_to_sizes_from_data():
    model = parse("g (float[a,b,c] x, int64[3] shape) => (float[?,?,?] y) { y = Reshape(x, shape) }")
    shapes = [(0, -1, 2), (-1, 0, 1), (4, 3, 2), (0, 0, 0)]
    assert_like_oracle(model, *[{"x": floats(2, 3, 4), "shape": ints(*shape)} for shape in shapes])


@pytest.mark.parametrize("op", ["RandomUniformLike", "RandomNormalLike", "Bernoulli"])
def test_random_numbers_follow_the_seed(op):
    model, feed = one_node(op, [np.full(64, 0.5, np.float32)])

    def draws(**options):
        context = load(model, **options).context()
        return [context.run(feed)["y0"].tolist() for _ in range(2)]

    first, second = draws(seed=1)
    assert first != second
    assert draws(seed=1) == [first, second]
    assert first not in draws(seed=2)
    unseeded = load(model)
    assert unseeded.run(feed)["y0"].tolist() != unseeded.run(feed)["y0"].tolist()


def test_random_numbers_have_their_distributions():
    model = parse("""g (float[1,3] logits) => (float[?] u, float[?] n, int32[1,?] m) {
        u = RandomUniform<shape=[20000], low=1.0, high=3.0, seed=1.0>()
        n = RandomNormal<shape=[20000], mean=2.0, scale=3.0, seed=1.0>()
        m = Multinomial<sample_size=20000, seed=1.0>(logits)
    }""")
    u, n, m = load(model).run({"logits": np.float32([[0, -np.inf, np.log(3)]])}).values()
    assert 1 <= u.min() < 1.01
    assert 2.99 < u.max() <= 3
    np.testing.assert_allclose([u.mean(), n.mean(), n.std()], [2, 2, 3], atol=0.1)
    np.testing.assert_allclose(np.bincount(m[0]) / m.size, [0.25, 0, 0.75], atol=0.02)
    assert abs(np.corrcoef(u, n)[0, 1]) < 0.05


def test_random_numbers_differ_between_iterations():
    model = parse("""g (int64 n) => (float[?,2] y) {
        y = Loop(n, "") <body = b (int64 i, bool c) => (bool c, float[2] r) { r = RandomUniform<shape=[2]>() }>
    }""")
    assert len(np.unique(load(model, seed=0).run({"n": np.array(5)})["y"])) == 10


def test_random_numbers_differ_between_the_items_of_a_scanned_batch():
    model = parse("""g (float[3,4,2] x) => (float[3,4,2] y) {
        y = Scan("", x) <num_scan_inputs=1, body = b (float[2] row) => (float[2] r) { r = RandomUniformLike(row) }>
    }""")
    model.opset_import[0].version = 8
    assert len(np.unique(load(model, seed=0).run({"x": floats(3, 4, 2)})["y"])) == 24
