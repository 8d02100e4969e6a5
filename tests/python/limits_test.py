"""Past a limit the refusal is quick and small, and running out of memory or threads is an ordinary error."""

import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from onnx import helper, numpy_helper

import proa
from onnx_support import floats, ints, load, parse, with_constants
from tflite_support import given, state
from tflite_writer import Graph, Op, Tensor, write

# Runs `code` with half a gigabyte and twenty seconds of processor time more than the imports took.
CAPPED = """
import pickle, resource, sys
import numpy as np, proa
given = pickle.load(sys.stdin.buffer)
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + (512 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
def attempt(work):
    try:
        print("gave", work())
    except proa.Error as error:
        print(type(error).__name__, error)
"""
GROWING = parse("g (int64[1] n) => (float[] y) { a = ConstantOfShape<value=float[1]{1}>(n)  y = ReduceSum(a) }")


def capped(code, **given):
    result = subprocess.run([sys.executable, "-c", CAPPED + code], input=pickle.dumps(given), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().splitlines()


def refusal(source, **limits):
    [line] = capped("attempt(lambda: proa.load(given['source'], limits=given['limits']))", source=source, limits=limits)
    return line


def chain(length):
    steps = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(length))
    return parse(f"g (float[2] v0) => (float[] v{length}) {{ {steps} }}").SerializeToString()


def test_a_file_larger_than_memory_is_refused_unread(tmp_path):
    with open(tmp_path / "m.onnx", "wb") as file:
        file.truncate(300 << 20)
    assert "OutOfMemoryError" in refusal(tmp_path / "m.onnx", memory="100M")


def test_what_a_small_file_implies_counts_as_memory():
    model = parse("g (float[1] x) => (float[] y) { y = Add(x, w) }")
    parts = numpy_helper.from_array(floats(1), "w"), numpy_helper.from_array(ints(0))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [1 << 40]))
    assert "the limit on memory is" in refusal(model.SerializeToString())
    variable = write(Graph([Op("ADD", [given(floats(1)), state((1 << 20, 1 << 20))], [Tensor()], {})]))
    assert "the limit on memory is" in refusal(variable)


def test_nodes():
    assert "limit on nodes, 100" in refusal(chain(101), nodes=100)
    assert "gave" in refusal(chain(100), nodes=100)


def test_nesting():
    def function(level):
        body = f"local.F{level + 1}" if level < 100 else "Neg"
        return f'<domain: "local", opset_import: ["": 21, "local": 1]> F{level} (x) => (y) {{ y = {body}(x) }}'

    model = parse("g (float[1] x) => (float[] y) { y = local.F0(x) }" + "".join(map(function, range(101))))
    assert "limit on nesting, 64" in refusal(model.SerializeToString())
    assert load(model, limits={"nesting": 128}).run({"x": [2.0]})["y"] == -2
    with pytest.raises(proa.InvalidArgumentError, match="from 0 to 128"):
        load(model, limits={"nesting": 129})


def test_unzipped_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "p.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata/MANIFEST", bytes(20 << 20))
    assert "limit on unzipped bytes, 1048576" in refusal(tmp_path / "p.zip", unzipped="1M")


def test_what_is_too_much_to_fold_is_left_to_the_run():
    product = (
        "g (float[1] x) => (float[] y) { a = ConstantOfShape<value=float[1]{1}>(n)  p = MatMul(a, a)  y = Mul(p, x) }"
    )
    assert "gave" in refusal(with_constants(product, n=ints(2000, 2000)).SerializeToString())
    for folding, backend in ("1M", ""), (0, "cpu"):
        model = load(with_constants(product, n=ints(40, 40)), limits={"folding": folding})
        assert model.placement({"x": [2.0]})[1].backend == backend
        assert (model.run({"x": [2.0]})["y"] == 80).all()


def test_a_run_past_the_limit_or_the_memory_fails_and_the_next_works():
    code = """
context = proa.load(given["model"], threads=1).context()
for count in 1 << 39, 1 << 28, 5:
    attempt(lambda: context.run({"n": [count]})["y"].item())
"""
    too_large, no_room, fine = capped(code, model=GROWING.SerializeToString())
    assert "OutOfMemoryError" in too_large and "the limit on memory" in too_large
    assert "OutOfMemoryError" in no_room and fine == "gave 5.0"


def test_a_loop_cannot_gather_without_end():
    model = parse("""g (float[1000] x) => (float[] y) {
        y = Loop("", "") <body = b (int64 i, bool go) => (bool on, float[1000] one) {
            on = Identity(go)  one = Neg(x) }> }""")
    with pytest.raises(proa.OutOfMemoryError, match="what a loop gathers"):
        load(model, limits={"memory": "10M"}).run({"x": np.zeros(1000, np.float32)})


def test_failing_to_start_a_thread_is_an_error_and_passes():
    code = """
import ctypes
libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(128)
libc.pthread_attr_init(attributes)
model = proa.load(given["model"], threads=2)
for stack in 1 << 40, 1 << 20:
    libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(stack))
    libc.pthread_setattr_default_np(attributes)
    attempt(lambda: model.run({"n": [1 << 20]})["y"].item())
    attempt(lambda: model.submit({"n": [3]}).result()["y"].item())
"""
    lines = capped(code, model=GROWING.SerializeToString())
    assert all("OutOfMemoryError" in line and "cannot start a thread" in line for line in lines[:2])
    assert lines[2:] == ["gave 1048576.0", "gave 3.0"]
