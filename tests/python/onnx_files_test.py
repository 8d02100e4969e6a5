"""Reading ONNX files: their storage forms, the options, and clear errors for what is wrong with them."""

import contextlib
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import proa
from onnx_support import PLAIN_TYPE_NAMES, assert_like_oracle, floats, ints, load, one_node, parse

CHAIN = """g (float[n,2] x) => (float[n,2] y) <float[2] w = {1, 2}> {
    [first] sum = Add(x, w)
    [second] y = Relu(sum)
}"""
FEED = {"x": np.float32([[-3, 1]])}
ANSWER = [[0, 3]]


def answer(model):
    return model.run(FEED)["y"].tolist()


def with_side_file(folder, location, **entries):
    model = parse(CHAIN)
    weights = model.graph.initializer[0]
    weights.ClearField("float_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def write_weights(path, offset=0):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.seek(offset)
        file.write(np.float32([1, 2]).tobytes())
    return path


@pytest.mark.parametrize("offset", [0, 3, 5 << 30])
def test_external_data(tmp_path, offset):
    write_weights(tmp_path / "data" / "w.bin", offset)
    assert answer(proa.load(with_side_file(tmp_path, "data/w.bin", offset=offset, length=8))) == ANSWER


def test_external_data_in_a_hub_cache(tmp_path):
    blob = with_side_file(tmp_path / "blobs", "w.bin")
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(blob)
    (snapshot / "w.bin").symlink_to(write_weights(tmp_path / "blobs" / "0a1b"))
    assert answer(proa.load(snapshot / "model.onnx")) == ANSWER


@pytest.mark.parametrize("location", ["../w.bin", "a/../../w.bin", "{outside}", "link", ""])
def test_external_data_stays_in_its_folder(tmp_path, location):
    outside = write_weights(tmp_path / "w.bin")
    path = with_side_file(tmp_path / "model", location.format(outside=outside))
    (path.parent / "link").symlink_to(outside)
    with pytest.raises(proa.InvalidModelError, match="in the model's folder"):
        proa.load(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [({"offset": 1}, "has only 8"), ({"offset": -1}, "expected a number"), ({"length": 4}, "expected 8 bytes")],
)
def test_external_data_must_fit(tmp_path, entries, message):
    write_weights(tmp_path / "w.bin")
    with pytest.raises(proa.InvalidModelError, match=f'initializer "w".*{message}'):
        proa.load(with_side_file(tmp_path, "w.bin", **entries))


def test_external_data_must_be_found(tmp_path):
    path = with_side_file(tmp_path, "w.bin")
    with pytest.raises(proa.Error, match=r"cannot open.*w\.bin"):
        proa.load(path)
    with pytest.raises(proa.Error, match="loaded by its path"):
        proa.load(path.read_bytes())


@pytest.mark.parametrize("name", [*PLAIN_TYPE_NAMES, "INT4", "UINT4"])
def test_tensors_stored_as_lists(name):
    values = [1, 0, 1] if name == "BOOL" else [7, 0, 3] if name.startswith("U") else [-7, 0, 3]
    model = parse("g () => (double[3] y) { y = Cast<to=11>(w) }")
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.DataType.Value(name), [3], values))
    assert load(model).run({})["y"].tolist() == values


@pytest.mark.parametrize("indices", [ints(1, 5), ints([0, 1], [1, 2])])
def test_sparse_initializers(indices):
    model = parse("g () => (float[2,3] y) { y = Identity(w) }")
    parts = numpy_helper.from_array(np.float32([4, 5]), "w"), numpy_helper.from_array(indices)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert load(model).run({})["y"].tolist() == [[0, 4, 0], [0, 0, 5]]


def test_an_initializer_that_is_an_input_can_be_overridden():
    model = parse(CHAIN.replace("float[n,2] x", "float[n,2] x, float[2] w"))
    assert [port.optional for port in load(model).inputs] == [False, True]
    assert_like_oracle(model, FEED, {**FEED, "w": floats(2)})
    model.ir_version = 3
    assert [port.name for port in load(model).inputs] == ["x"]


def test_weights_that_are_listed_as_inputs_stay_constants():
    model, feed = one_node("Gemm", [floats(1, 64), floats(64, 64), floats(64)])
    for weights in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(weights.name, weights.data_type, weights.dims))
    assert [port.name for port in load(model).inputs] == list(feed)


def test_sloppy_files_load():
    model = parse("""g (float[n,2] x, float[n] other) => (float[9,9,9] y) <float[2] w = {1, 2}, string unused = {"a"}> {
        y = Relu(sum)
        dead = nowhere.Unknown(undefined)
        sum = ai.onnx.Add(x, w)
    }""")
    assert load(model).run({**FEED, "other": floats(5)})["y"].tolist() == ANSWER


def test_outputs_option():
    model = parse(CHAIN.replace("Relu", "Unknown"))
    results = load(model, outputs=["sum", "w", "x"]).run(FEED)
    assert [value.tolist() for value in results.values()] == [[[-2, 3]], [1, 2], [[-3, 1]]]
    with pytest.raises(proa.InvalidArgumentError, match='did you mean "sum"'):
        load(model, outputs=["summ"])


def test_resize_option():
    model = parse(CHAIN)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    with pytest.raises(proa.UnsupportedError, match=r'input "x".*resize'):
        load(model)
    assert answer(load(model, resize={"x": [None, 2]})) == ANSWER
    with pytest.raises(proa.InvalidArgumentError, match='unknown input "z"'):
        load(model, resize={"z": [1]})


def test_ports_and_metadata():
    model = parse(CHAIN)
    helper.set_model_props(model, {"labels": "cat,dog"})
    loaded = load(model)
    assert loaded.metadata == {"labels": "cat,dog"}
    assert loaded.inputs[0].shape == loaded.outputs[0].shape == ("n", 2)


def test_all_unsupported_operators_are_listed_at_once():
    model = parse("""g (float[2] x, bool c) => (float[2] y) {
        half = Cast<to=10>(x)
        [odd] a = local.Odd(half, x)
        b = local.Odd(a)
        y = If(c) <then_branch = t () => (float[2] p) { p = ai.onnx.ml.Scaler(b) },
                   else_branch = e () => (float[2] q) { q = StringNormalizer(b) }>
    }""")
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    with pytest.raises(proa.UnsupportedError) as caught:
        load(model)
    message = str(caught.value)
    assert '"Odd" (domain "local", opset 1, on float16, float32) at node "odd"' in message
    assert '"Scaler" (domain "ai.onnx.ml", opset 3)' in message
    assert '"StringNormalizer" (domain "ai.onnx", opset 21)' in message
    assert message.count('"Odd"') == 1


@pytest.mark.parametrize(("opset", "message"), [(6, '"Add".*opset 6'), (99, "opset 99, newer than")])
def test_opsets_out_of_range_are_refused(opset, message):
    with pytest.raises(proa.UnsupportedError, match=message):
        load(parse(CHAIN, opset))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Add(x, w)", "Add(x, y)", "cycle"),
        ("Add(x, w)", "Add(x, v)", 'nothing in the model defines the tensor "v"'),
        ("sum =", "y =", '"y" is defined twice'),
        ("Add(x, w)", "Add(x)", r'node "first" \(Add\): input 1 is missing'),
        ("Relu(", "Softmax<axis=2>(", r'node "second" \(Softmax\).*axis'),
        ("Relu(", "Softmax<axis=1.0>(", 'attribute "axis" has the wrong type'),
        ("{1, 2}", "{1}", 'initializer "w": expected 8 bytes'),
        ("float[n,2] x", "string[n,2] x", 'input "x": string tensors are not supported'),
        ("Relu(", "SequenceConstruct(", 'output "y": only tensors'),
    ],
)
def test_errors_name_their_cause(old, new, message):
    with pytest.raises(proa.Error, match=message):
        load(parse(CHAIN.replace(old, new)))


def test_nesting_is_limited():
    model = parse(CHAIN)
    graph = model.graph
    for _ in range(140):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
    graph.name = "innermost"
    with pytest.raises(proa.UnsupportedError, match="limit on nesting"):
        load(model)


def test_damaged_files_run_or_give_an_error():
    model = parse("""g (float[1,2,5,5] x, int64 n) => (float[?,?] y) <int64[2] rows = {2, -1}> {
        image = Conv<pads=[1,1,1,1], strides=[2,1]>(x, w)
        pooled = MaxPool<kernel_shape=[2,2]>(image)
        flat = Reshape(pooled, rows)
        y = Loop(n, "", flat) <body = b (int64 i, bool c, float[2,?] old) => (bool c, float[2,?] new) {
            new = Softmax<axis=0>(old)
        }>
    }""")
    model.graph.initializer.append(numpy_helper.from_array(floats(2, 2, 1, 1), "w"))
    whole = model.SerializeToString()
    for length in range(len(whole) - len(b"".join(o.SerializeToString() for o in model.opset_import)) - 6):
        with pytest.raises(proa.Error):
            proa.load(whole[:length])
    chance = random.Random(0)
    survivors = 0
    for _ in range(3000):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 2, 127, 255, chance.randrange(256)])
        with contextlib.suppress(proa.Error):
            proa.load(damaged).run({"x": floats(1, 2, 5, 5), "n": np.array(2)})
            survivors += 1
    assert 0 < survivors < 3000
