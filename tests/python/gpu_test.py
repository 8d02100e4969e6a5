"""The GPU back ends against reference. Those that cannot start are skipped, unless PROA_TEST_GPUS names them."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import proa
from onnx_support import Input, floats, ints, load, one_node, parse, with_constants
from support import (
    assert_model_close,
    assert_operator_close,
    feed_for,
    model_inputs,
    model_names,
    model_path,
    relative_error,
)

REQUIRED = os.environ.get("PROA_TEST_GPUS", "").split()


@pytest.fixture(scope="module", params=REQUIRED or ["cuda", "opencl"])
def backend(request):
    try:
        load(OPERATORS["pad"][0], backends=[request.param])
    except proa.Error as error:
        if REQUIRED or "cannot start" not in str(error):
            raise
        pytest.skip(str(error))
    return request.param


def assert_matches_reference(model, feeds, backend, *, wholly=True):
    device, reference = load(model, backends=[backend]), load(model, backends=["reference"])
    if wholly:
        assert {node.backend for node in device.placement(feeds[0])} - {""} == {backend}
    for feed in feeds:
        for name, expected in reference.run(feed).items():
            assert_operator_close(device.run(feed)[name], expected)


def free(*shape):
    return Input(floats(*shape), free=True)


def with_infinities(array):
    array.flat[[3, array.size // 2, -2]] = np.inf, np.nan, -np.inf
    return array


OPERATORS = {
    "conv": one_node("Conv", [floats(2, 8, 9, 7), floats(70, 8, 3, 3), floats(70)], pads=[1, 0, 2, 1], strides=[2, 1]),
    "conv_odd": one_node("Conv", [with_infinities(floats(1, 3, 50)), floats(5, 3, 4)], dilations=[2]),
    "conv_grouped": one_node("Conv", [free(1, 6, 5, 5), floats(9, 2, 3, 3)], group=3, auto_pad="SAME_UPPER"),
    "conv_transpose": one_node("ConvTranspose", [floats(1, 4, 3, 5), floats(4, 6, 3, 2)], strides=[2, 3], pads=[1] * 4),
    "conv_transpose_grouped": one_node("ConvTranspose", [floats(1, 4, 5), floats(4, 3, 3)], strides=[2], group=2),
    "matmul": one_node("MatMul", [with_infinities(floats(3, 23, 700)), floats(700, 132)]),
    "conv_patches": one_node("Conv", [floats(2, 3, 16, 24), floats(20, 3, 8, 8)], strides=[8, 8]),
    "conv_depthwise_large": one_node("Conv", [floats(2, 24, 80, 80), floats(24, 1, 3, 3)], group=24, pads=[1] * 4),
    "matmul_tall": one_node("MatMul", [with_infinities(floats(9000, 200)), floats(200, 136)]),
    "max_pool_large": one_node("MaxPool", [floats(2, 24, 80, 80)], kernel_shape=[3, 3], pads=[1] * 4),
    "norm_long": one_node("LayerNormalization", [floats(2, 3, 3000), floats(3, 3000), floats(3000)], axis=1),
    "matmul_batched": one_node("MatMul", [free(2, 1, 5, 7), free(3, 7, 40)]),
    "matmul_empty_sum": one_node("MatMul", [floats(2, 0), Input(floats(0, 3))]),
    "gemm": one_node("Gemm", [floats(6, 5), floats(3, 6), floats(3)], transA=1, transB=1),
    "max_pool": one_node("MaxPool", [floats(1, 3, 8)], kernel_shape=[3], strides=[2], ceil_mode=1),
    "average_pool": one_node(
        "AveragePool", [free(2, 3, 6)], kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1, count_include_pad=1
    ),
    "resize_linear": one_node("Resize", [free(1, 2, 5, 4), None, None, ints(1, 2, 7, 3)], mode="linear"),
    "resize_nearest": one_node("Resize", [floats(5, 6), None, np.float32([1.5, 0.5])]),
    "mean": one_node("ReduceMean", [floats(3, 4, 5), ints(0, 2)]),
    "max": one_node("ReduceMax", [with_infinities(floats(5, 300)), ints(1)]),
    "softmax": one_node("Softmax", [free(2, 200, 3)], axis=1),
    "norm": one_node("LayerNormalization", [floats(3, 300) * np.float32([[1e30], [1], [1e-30]]), floats(300)]),
    "gather": one_node("Gather", [floats(2, 5, 3), Input(ints(4, -5, 2))], axis=1),
    "pad": one_node("Pad", [free(2, 3), ints(1, 0, 0, 2)]),
    "cast": one_node("Cast", [with_infinities(floats(20) * 1e9)], to=6),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operator(backend, name):
    model, feed = OPERATORS[name]
    assert_matches_reference(model, [feed], backend)


def test_elementwise_functions(backend):
    unary = "Abs Neg Sign Floor Ceil Round Sqrt Reciprocal Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh"
    unary += " Acosh Atanh Erf Sigmoid Softplus Gelu Elu Relu HardSigmoid HardSwish"
    calls = [f"{op}(x)" for op in unary.split()] + [f"{op}(x, z)" for op in ("Pow", "Div", "Min", "Max", "PRelu")]
    # Selecting keeps them apart, yet fuses them into few kernels.
    steps = [
        f"r{i} = {call} k{i} = Constant<value_int={i}>() m{i} = Equal(row, k{i}) y{i + 1} = Where(m{i}, r{i}, y{i})"
        for i, call in enumerate(calls)
    ]
    shape = (len(calls), 40)
    arguments = f"float{list(shape)} x, float{list(shape)} z, float{list(shape)} y0, int64{list(shape)} row"
    model = parse(f"g ({arguments}) => (float[] y{len(calls)}) {{ {' '.join(steps)} }}")
    feed = {"x": floats(*shape), "z": floats(*shape, seed=1), "y0": floats(*shape), "row": np.indices(shape)[0]}
    [actual], [expected] = (load(model, backends=[name]).run(feed).values() for name in (backend, "reference"))
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("size", [24, 64])
def test_attention_at_changing_lengths(backend, size):
    model = with_constants(
        f"""g (float[2,3,n,{size}] q, float[2,3,m,{size}] k, float[2,3,m,{size}] v, float[2,1,n,m] mask)
            => (float[] y) {{
            kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt)  t = Mul(s, scale)  u = Add(t, mask)
            p = Softmax(u)  o = MatMul(p, v)  y = Transpose<perm=[0,2,1,3]>(o) }}""",
        scale=np.float32(0.2),
    )
    feeds = []
    for n, m in (1, 1), (19, 150), (3, 40), (2800, 20):
        mask = np.where(floats(2, 1, n, m) > 1, -np.inf, 0).astype(np.float32)
        mask[0, 0, 0, : m // 2] = mask[1, 0, 0] = -np.inf
        feeds.append({"q": floats(2, 3, n, size), "k": floats(2, 3, m, size, seed=1), "mask": mask})
        feeds[-1]["v"] = floats(2, 3, m, size, seed=2)
    assert_matches_reference(model, feeds, backend)


LAYER = with_constants(
    "g (float[n,256] x) => (float[n,256] y) { p = MatMul(x, w)  r = Relu(p)  y = Add(r, x) }", w=floats(256, 256)
)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_products_keep_float32_precision(backend, scale):
    feed = {"x": floats(50, 256) * np.float32(scale)}
    actual, expected = (load(LAYER, backends=[name]).run(feed)["y"] for name in (backend, "reference"))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-6 * np.abs(expected).max())


@pytest.mark.parametrize(("input_scale", "weight_scale"), [(1, 1), (1e6, 1), (1, 1e6)])
@pytest.mark.parametrize("depth", [7, 100, 1024])
def test_fp16_is_close_and_does_not_overflow(backend, depth, input_scale, weight_scale):
    weights, x = floats(depth, 70) * np.float32(weight_scale), floats(50, depth) * np.float32(input_scale)
    model = with_constants(f"g (float[n, {depth}] x) => (float[n, 70] y) {{ y = MatMul(x, w) }}", w=weights)
    assert relative_error(load(model, backends=[backend], precision="fp16").run({"x": x})["y"], x @ weights) < 1e-3


def weights_of(*shape, fan_in, seed=0):
    return floats(*shape, seed=seed) / np.float32(fan_in**0.5)


CONVOLUTIONS = with_constants(
    """g (float[n,3,20,20] x) => (float[] y) {
        a = Conv<pads=[1,1,1,1]>(x, w1)  r = Relu(a)  p = MaxPool<kernel_shape=[2,2]>(r)
        d = Conv<group=24, pads=[1,1,1,1]>(p, w2)  c = Conv<pads=[1,1,1,1]>(d, w3)  s = Add(c, p)
        j = Concat<axis=1>(s, p)  o = Conv(j, w4)  y = Conv(o, w5) }""",
    w1=weights_of(24, 3, 3, 3, fan_in=27),
    w2=weights_of(24, 1, 3, 3, fan_in=9),
    w3=weights_of(24, 24, 3, 3, fan_in=216),
    w4=weights_of(7, 48, 1, 1, fan_in=48),
    w5=weights_of(5, 7, 1, 1, fan_in=7),
)
ENCODER = with_constants(
    """g (float[n,50,128] x) => (float[] y) {
        h = LayerNormalization(x, scale)  q = MatMul(h, wq)  k = MatMul(h, wk)  v = MatMul(h, wv)
        q4 = Reshape(q, heads)  k4 = Reshape(k, heads)  v4 = Reshape(v, heads)
        qt = Transpose<perm=[0,2,1,3]>(q4)  kt = Transpose<perm=[0,2,3,1]>(k4)  vt = Transpose<perm=[0,2,1,3]>(v4)
        s = MatMul(qt, kt)  p = Softmax(s)  o = MatMul(p, vt)  ot = Transpose<perm=[0,2,1,3]>(o)  m = Reshape(ot, flat)
        u = MatMul(m, wu)  g = Gelu(u)  d = MatMul(g, wd)  y = Add(d, h) }""",
    scale=np.full(128, 0.5, np.float32),
    heads=ints(0, 0, 2, 64),
    flat=ints(0, 0, 128),
    **{name: weights_of(128, 128, fan_in=128, seed=seed) for seed, name in enumerate(["wq", "wk", "wv", "wu", "wd"])},
)


@pytest.mark.parametrize(
    ("model", "shape"), [(CONVOLUTIONS, (3, 20, 20)), (ENCODER, (50, 128))], ids=["cnn", "encoder"]
)
def test_fp16_values_between_kernels_are_close_and_do_not_overflow(backend, model, shape):
    device, reference = load(model, backends=[backend], precision="fp16").context(), load(model, backends=["cpu"])
    for batch, scale in (1, 1), (1, 1e6), (1, 1), (130, 1), (2, 1e6), (2, 1e6):
        feed = {"x": floats(batch, *shape, seed=5) * np.float32(scale)}
        assert relative_error(device.run(feed)["y"], reference.run(feed)["y"]) < 2e-3


@pytest.mark.parametrize("scale", [1, 1e4])
def test_fp16_on_many_rows_with_sums_that_overflow(backend, scale):
    model = with_constants(
        """g (float[2,8,61,61] x) => (float[] y) {
            a = Conv(x, w1)  b = Conv<pads=[1,1,1,1]>(a, w2)  r = Relu(b)  c = Sqrt(r)  d = Conv(c, w3)
            e = Relu(d)  y = Conv(e, w4) }""",
        w1=weights_of(136, 8, 1, 1, fan_in=32),
        w2=weights_of(200, 136, 3, 3, fan_in=30),
        w3=weights_of(1000, 200, 1, 1, fan_in=200),
        w4=weights_of(250, 1000, 1, 1, fan_in=1000),
    )
    feed = {"x": floats(2, 8, 61, 61)}
    feed["x"][0, :, 30] *= scale
    actual = load(model, backends=[backend], precision="fp16").run(feed)["y"]
    assert relative_error(actual, load(model, backends=["cpu"]).run(feed)["y"]) < 5e-3


@pytest.mark.parametrize(("precision", "allowed"), [("exact", 1e-6), ("fp16", 1e-3)])
@pytest.mark.parametrize("choice", range(0, 16, 3))
def test_other_tilings_are_right_at_any_number_of_rows(backend, choice, precision, allowed):
    first, second = weights_of(100, 520, fan_in=100), weights_of(520, 72, fan_in=520)
    model = with_constants(
        "g (float[n,100] x) => (float[] y) { h = MatMul(x, a)  y = MatMul(h, b) }", a=first, b=second
    )
    device = load(model, backends=[backend], precision=precision, scheduler=lambda offers: offers[choice % len(offers)])
    for rows in 1, 77, 1500, 5000:
        x = floats(rows, 100, seed=1)
        assert relative_error(device.run({"x": x})["y"], x.astype(np.float64) @ first @ second) < allowed


def test_queries_keys_and_values_come_from_one_product(backend):
    feed = {"x": floats(2, 50, 128)}
    steps = load(ENCODER, backends=[backend]).profile(feed, runs=1, peaks=False).data["steps"]
    kernels = [step["kernel"].split("_")[-1] for step in steps if step["kernel"] not in ("run", "upload", "download")]
    assert kernels == ["norm", "product", "attention", "product", "product"]
    assert_matches_reference(ENCODER, [feed], backend)


def test_contexts_run_side_by_side_with_changing_shapes_and_values(backend):
    device, reference = load(LAYER, backends=[backend]), load(LAYER, backends=["reference"])

    def serve(client):
        context = device.context()
        for step, rows in enumerate([3, 3, 3, 200, 3, 3, 0, 200, 200, 2000, 3]):
            feed = {"x": floats(rows, 256, seed=100 * client + step)}
            assert_operator_close(context.run(feed)["y"], reference.run(feed)["y"])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(serve, range(3)))


def test_what_is_not_offered_runs_on_the_host(backend):
    model = parse("""g (float[n] x) => (float[] y, float[] a, int64[] found) {
        a = Relu(x)  zero = Constant<value_int=0>()  c = CumSum(a, zero)  y = Add(a, c)
        at = NonZero(a)  found = Add(at, at) }""")
    feed = {"x": floats(9)}
    placed = {node.op: node for node in load(model, backends=[backend]).placement(feed)}
    assert placed["Relu"].backend == placed["Add"].backend == backend
    assert f"no kernel on {backend}" in placed["CumSum"].reason
    assert_matches_reference(model, [feed, {"x": floats(30)}], backend, wholly=False)


def test_an_index_out_of_range_is_an_error(backend):
    model, feed = OPERATORS["gather"]
    context = load(model, backends=[backend]).context()
    expected = context.run(feed)["y0"]
    with pytest.raises(proa.Error, match=r"Gather.*out of range"):
        context.run(feed | {"x1": ints(0, 2**40, 0)})
    np.testing.assert_array_equal(context.run(feed)["y0"], expected)


def test_a_damaged_or_unwritable_cache_only_costs_time(backend, tmp_path, monkeypatch):
    model, feed = OPERATORS["gather"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert_matches_reference(model, [feed], backend)
    [file] = (tmp_path / "proa" / "kernels").iterdir()
    damaged = file.read_bytes()[:-9]
    file.write_bytes(damaged)
    assert_matches_reference(model, [feed], backend)
    assert file.read_bytes() != damaged
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    assert_matches_reference(model, [feed], backend)


@pytest.mark.skipif(not REQUIRED, reason="slow without a GPU; `make test-gpu` runs it")
@pytest.mark.parametrize("name", model_names())
def test_real_model(backend, name):
    device, reference = (proa.load(model_path(name), backends=[choice]) for choice in (backend, "reference"))
    for seed in range(3):
        feed = feed_for(device, model_inputs(name, seed))
        for actual, expected in zip(device.run(feed).values(), reference.run(feed).values(), strict=True):
            assert_model_close(actual, expected)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("cuda:999", '"cuda" cannot start: .'), ("opencl:999", '"opencl" cannot start: .'), ("cuda:x", "device number")],
)
def test_a_back_end_that_cannot_start_says_why(name, cause):
    with pytest.raises(proa.Error, match=cause):
        load(LAYER, backends=[name])


def test_a_plug_in_of_another_version_is_refused(tmp_path):
    with open("/proc/self/maps") as maps:
        library = next(line.split(maxsplit=5)[5].strip() for line in maps if "/libproa.so" in line)
    shutil.copy(library, tmp_path)
    (tmp_path / "old.c").write_text('const char* proa_plugin[2] = {"0.0.0"};')
    subprocess.run(["cc", "-shared", "-fPIC", "old.c", "-o", "libproa_cuda.so"], cwd=tmp_path, check=True)
    (tmp_path / "m.onnx").write_bytes(LAYER.SerializeToString())
    script = f"import proa; proa.load({str(tmp_path / 'm.onnx')!r}, backends=['cuda'])"
    preloaded = os.environ | {"LD_PRELOAD": str(tmp_path / os.path.basename(library))}
    result = subprocess.run([sys.executable, "-c", script], env=preloaded, capture_output=True, text=True)
    assert 'libproa_cuda.so" has version "0.0.0"' in result.stderr


def test_no_name_from_a_model_reaches_a_kernel(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in "n", '"\n#error */':
        model = parse("g (float[n] x) => (float[] y) { y = Relu(x) }")
        [x], [y], [node] = model.graph.input, model.graph.output, model.graph.node
        x.name = node.input[0] = node.name = x.type.tensor_type.shape.dim[0].dim_param = name
        y.name = node.output[0] = name + name
        assert_matches_reference(model, [{name: floats(3)}], backend)
    # The cache is keyed by the source.
    assert len(list((tmp_path / "proa" / "kernels").iterdir())) == 1
