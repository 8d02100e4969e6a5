"""Operators of one's own, and pickling."""

import gc
import os
import pickle
import weakref

import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers

import proa
from onnx_support import floats, load, parse, with_constants
from tflite_support import given
from tflite_writer import Graph, Op, Tensor, write

SCALED = parse("""g (float[n,3] x) => (float[] y) {
    a = Relu(x)  b = local.Scale<by=2.0, times=3, label="é", steps=[1,2], parts=[0.5]>(a)  y = Neg(b) }""")
X = floats(2, 3)


def scale(x, by, times, **_):
    return x * np.float32(by * times)


def test_an_onnx_operator_gets_its_inputs_and_attributes():
    seen = []

    def noting(x, **attributes):
        seen.append(attributes)
        return scale(x, **attributes)

    for name in "Scale", "local::Scale":
        model = load(SCALED, operators={name: noting})
        np.testing.assert_array_equal(model.run({"x": X})["y"], -6 * np.maximum(X, 0))
    assert seen[0] == {"by": 2.0, "times": 3, "label": "é", "steps": [1, 2], "parts": [0.5]}
    assert "Scale" in [step["op"] for step in model.profile({"x": X}, runs=1, peaks=False).data["steps"]]
    with pytest.raises(proa.UnsupportedError, match="Scale"):
        load(SCALED, operators={"other::Scale": scale})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (flexbuffers.Dumps({"by": 0.5, "times": 4, "label": "x"}), {"by": 0.5, "times": 4, "label": "x"}),
        (flexbuffers.Dumps({"id": 2**60 + 1}), {"id": 2**60 + 1}),
        (b"\x01\xff", {"options": [1, 255]}),
    ],
)
def test_a_tflite_operator_gets_its_options(options, expected):
    def double(x, **attributes):
        assert attributes == expected and list(map(type, attributes.values())) == [
            type(expected[key]) for key in attributes
        ]
        return x * 2

    model = proa.load(
        write(Graph([Op("Double", [given(X)], [Tensor()], bytes(options))])), operators={"Double": double}
    )
    [y] = model.run({model.inputs[0].name: X}).values()
    np.testing.assert_array_equal(y, X * 2)


def test_output_sizes_may_depend_on_the_data():
    def infer(x, absent):
        assert absent is None
        count = None if x.value is None else (x.value > 0).sum()
        return [proa.TensorType(x.dtype, (count,)), proa.TensorType(np.int64, (1,))]

    positive = proa.Operator(lambda x, _: (x[x > 0], np.array([x.size])), infer)
    graph = parse("g (float[n] x) => (float[] y, int64[] n) { p, n = local.Positive(x)  y = Add(p, p) }")
    graph.graph.node[0].input.append("")
    model = load(graph, operators={"Positive": positive})
    assert [port.shape for port in model.outputs] == [(None,), (1,)]
    for x in [1, -2, 3], [-1], [5] * 40:
        outputs = model.run({"x": np.float32(x)})
        assert (outputs["y"].tolist(), outputs["n"].tolist()) == ([2 * one for one in x if one > 0], [len(x)])


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (lambda x, **_: 1 / 0, "ZeroDivisionError"),
        (lambda x, **_: x[0], r"expected output 0 to be float32\[2, 3\], got float32\[3\]"),
        (lambda x, **_: x.astype(float), "got float64"),
        (lambda x, **_: (x, x), "expected 1 outputs, got 2"),
    ],
)
def test_what_goes_wrong_in_an_operator_names_its_node(run, cause):
    with pytest.raises(proa.InvalidArgumentError, match=f'(?s)node "#1" \\(Scale\\).*{cause}'):
        load(SCALED, operators={"Scale": run}).run({"x": X})


def test_an_operator_lives_as_long_as_something_can_run_it():
    def operator(x, **_):
        return x

    context, alive = load(SCALED, operators={"Scale": operator}).context(), weakref.ref(operator)
    del operator
    gc.collect()
    assert context.submit({"x": X}).result()["y"].shape == X.shape
    del context
    gc.collect()
    assert alive() is None


def test_a_pickle_holds_the_options_and_operators():
    model = pickle.loads(pickle.dumps(load(SCALED, operators={"Scale": scale}, outputs=["b"])))
    np.testing.assert_array_equal(model.run({"x": X})["b"], 6 * np.maximum(X, 0))


def test_a_pickle_needs_none_of_the_files(tmp_path):
    weights, path, timings = floats(3, 400), tmp_path / "m.onnx", tmp_path / "m.timings.json"
    (tmp_path / "side").mkdir()
    layer = with_constants("g (float[2,3] x) => (float[] y) { y = MatMul(x, w) }", w=weights)
    onnx.save(layer, path, save_as_external_data=True, location="side/w.bin")
    proa.tune(path, {"x": X}, timings, budget=0.1)
    model = proa.load(path, timings=timings)
    for file in path, timings, tmp_path / "side/w.bin":
        file.unlink()
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    np.testing.assert_allclose(copy.run({"x": X})["y"], X @ weights, atol=1e-5)
    assert "tuning" in copy.placement({"x": X})[0].reason


def test_a_file_that_was_overwritten_is_not_pickled(tmp_path):
    onnx.save(SCALED, tmp_path / "m.onnx")
    open_before = len(os.listdir("/proc/self/fd"))
    model = proa.load(tmp_path / "m.onnx", operators={"Scale": scale})
    (tmp_path / "m.onnx").write_bytes(b"something else")
    with pytest.raises(proa.FileError, match="overwritten"):
        pickle.dumps(model)
    del model
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= open_before
