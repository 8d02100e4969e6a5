"""What surrounds the operators: options, metadata, packages, and files that are not what they should be."""

import gzip
import io
import json
import pickle
import shutil
import struct
import zipfile

import numpy as np
import pytest

import proa
from support import feed_for
from tflite_control_test import accumulator, initializer
from tflite_product_test import WINDOWS, layer, sparse
from tflite_recurrent_test import lstm_operands
from tflite_support import TANH, assert_gives, const, given, operand, random, single
from tflite_writer import Graph, Op, Tensor, describe, pack, table, write

X = np.float32([[1, -2, 3]])


def scaled(factor, source="x", target="y"):
    return single("MUL", [given(X, name=source), const([factor])], Tensor(name=target))


def run(source, **options):
    model = proa.load(source, **options)
    return {name: value.tolist() for name, value in model.run(feed_for(model, [X])).items()}


def zipped(entries, prefix=b"", compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO(prefix)
    with zipfile.ZipFile(stream, "a", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return stream.getvalue()


def test_signatures():
    model = describe(scaled(2.0), scaled(3.0))
    ends = {
        "inputs": [table("TensorMap", name="in", tensorIndex=0)],
        "outputs": [table("TensorMap", name="out", tensorIndex=2)],
    }
    model.signatureDefs = [
        table("SignatureDef", signatureKey=key, subgraphIndex=index, **ends)
        for index, key in enumerate(["double", "triple"])
    ]
    content = pack(model)
    assert proa.load(content).signatures == ["double", "triple"]
    assert run(content) == {"y": [[2, -4, 6]]}
    assert run(content, signature="triple") == {"out": [[3, -6, 9]]}
    assert proa.load(content, signature="double").inputs[0].name == "in"
    with pytest.raises(proa.InvalidArgumentError, match='unknown signature "tripel"; did you mean "triple"'):
        proa.load(content, signature="tripel")


def test_an_inner_output_skips_what_it_does_not_need():
    first = scaled(2.0, target="inner").ops[0]
    content = write(Graph([first, Op("Mystery", first.outputs, [Tensor()])]))
    assert run(content, outputs=["inner", "x"]) == {"inner": [[2, -4, 6]], "x": X.tolist()}
    with pytest.raises(proa.InvalidArgumentError, match='unknown tensor "iner"'):
        proa.load(content, outputs=["iner"])


def test_free_and_resized_inputs():
    graph = scaled(2.0)
    fixed = write(graph)
    graph.inputs[0].fields = {"shapeSignature": [-1, 3]}
    arrays = [random((rows, 3)) for rows in (4, 0, 1, 9)]
    for content, options in [(write(graph), {}), (fixed, {"resize": {"x": [-1, 3]}})]:
        assert_gives(content, [[x] for x in arrays], [[2 * x] for x in arrays], **options)
    with pytest.raises(proa.InvalidArgumentError):
        proa.load(fixed).run({"x": arrays[0]})
    with pytest.raises(proa.InvalidArgumentError, match='unknown input "z"'):
        proa.load(fixed, resize={"z": [1]})


def test_ports_carry_their_quantization():
    x = given(random((2,), "int8"), scale=0.5, zero=-3)
    model = proa.load(write(single("DEQUANTIZE", [x], Tensor())))
    assert (model.inputs[0].quantization, model.outputs[0].quantization) == (proa.Quantization(0.5, -3), None)


def test_buffers_after_the_flatbuffer():
    model = describe(scaled(2.0))
    model.buffers[1] = table("Buffer", offset=4097, size=4)
    assert run(pack(model).ljust(4097, b"\0") + struct.pack("<f", 5)) == {"y": [[5, -10, 15]]}


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_metadata_and_appended_files(compression):
    content = write(scaled(2.0), metadata={"version": b"1.5\0\0", "blob": b"\xff\0"})
    files = {"labels.txt": b"cat\ndog\n"}
    for appended in (zipped(files, content, compression), content + zipped(files, b"", compression)):
        assert proa.load(appended).metadata == {"version": "1.5", "blob": b"\xff\0"} | files


def test_damaged_appended_files_do_not_stop_the_model():
    content = zipped({"labels.txt": b"cat"}, write(scaled(2.0))).replace(b"PK\1\2", b"PK??")
    assert run(content) == {"y": [[2, -4, 6]]}
    assert "damaged" in proa.load(content).metadata["unreadable appended files"]


def test_all_unsupported_operators_are_listed():
    x, words = operand((2,)), Tensor("string")
    ops = [Op("Flex\nThing", [x, const([1])], [words]), Op("SKIP_GRAM", [words], [Tensor("string")])]
    with pytest.raises(proa.UnsupportedError) as raised:
        proa.load(write(Graph(ops)))
    assert "SKIP_GRAM (version 1; string)" in str(raised.value)
    assert 'Thing" (version 1; float32, int32)' in str(raised.value)
    assert "\n" not in str(raised.value)


def test_errors_name_the_file_and_the_node(tmp_path):
    path = tmp_path / "ein Modell.BIN"
    path.write_bytes(write(single("ADD", [operand((2,)), operand((3,))], Tensor(name="sum"))))
    with pytest.raises(proa.InvalidModelError, match=r'ein Modell.BIN": node "sum" \(ADD\): .*broadcast'):
        proa.load(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"),
        (b"\xef\xbb\xbf\n\n<!DOCTYPE html>\n<html>", "HTML page"),
        ("<html><title>a · b</title>".encode(), "HTML page"),
        (b'{"error": "not found"}', "JSON file"),
        (b"Entry not found", "text file"),
        (zipped({"archive/data.pkl": b""}), "PyTorch checkpoint"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint"),
        (pickle.dumps({}), "pickle"),
        (struct.pack("<Q", 12) + b'{"weight":0}', "safetensors"),
        (gzip.compress(b"model"), "gzip"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (zipped({"model.tflite": b""}), "zip archive"),
        (zipped({"model.tflite": b""})[:-5], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, words):
    (tmp_path / "model.onnx").write_bytes(content)
    for source in (tmp_path / "model.onnx", content):
        with pytest.raises(proa.InvalidModelError, match=words):
            proa.load(source)


def package(manifest, **models):
    return {"metadata/MANIFEST": json.dumps({"models": list(models)} | manifest).encode(), **models}


def unpack(entries, folder):
    for name, content in entries.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def test_nnpackage_as_folder_and_zip(tmp_path):
    entries = package({}, first=write(scaled(2.0), mark=b"CIR0"), second=write(scaled(3.0)))
    nested = {f"name/{name}": content for name, content in entries.items()}
    for source in (unpack(entries, tmp_path), zipped(entries), zipped(nested, compression=zipfile.ZIP_STORED)):
        assert run(source) == {"y": [[2, -4, 6]]}


def test_a_package_pickles_whole_and_cannot_name_a_back_end(tmp_path):
    entries = package({"configs": ["config.cfg"]}, first=write(scaled(2.0))) | {
        "metadata/config.cfg": b"BACKENDS=/none.so"
    }
    model = proa.load(unpack(entries, tmp_path / "package"))
    shutil.rmtree(tmp_path / "package")
    copy = pickle.loads(pickle.dumps(model))
    assert copy.run({"x": X})["y"].tolist() == [[2, -4, 6]]
    assert {node.backend for node in copy.placement({"x": X})} == {"cpu"}


def connected(edges):
    add = single("ADD", [given(X), given(np.int8(X), scale=1.0)], Tensor(name="sum"))
    wide = Op("DEQUANTIZE", [add.inputs[1]], [Tensor()])
    add.ops[0].inputs[1] = wide.outputs[0]
    wiring = {"pkg-inputs": ["1:0:0"], "pkg-outputs": ["0:0:0", "1:0:0"]}
    wiring["model-connect"] = [{"from": source, "to": targets} for source, targets in edges.items()]
    models = {
        "add": Graph([wide, *add.ops], inputs=add.inputs),
        "double": scaled(2.0),
        "triple": scaled(3.0, target="z"),
    }
    return zipped(package(wiring, **{name: write(graph) for name, graph in models.items()}))


def test_connected_models():
    content = connected({"1:0:0": ["2:0:0", "0:0:0"], "2:0:0": ["0:0:1"]})
    assert run(content) == {"sum": [[8, -16, 24]], "y": [[2, -4, 6]]}
    assert run(content, outputs=["z"]) == {"z": [[6, -12, 18]]}


@pytest.mark.parametrize(
    ("edges", "words"),
    [
        ({"0:0:0": ["2:0:0"], "2:0:0": ["0:0:0", "0:0:1"]}, "to itself"),
        ({"1:0:0": ["0:0:0"]}, "0:0:1 no source"),
        ({"1:0:4": ["0:0:0"]}, "names 1:0:4"),
        ({"9:0:0": ["0:0:0"]}, "one of 3 models"),
    ],
)
def test_bad_connections(edges, words):
    with pytest.raises(proa.InvalidModelError, match=words):
        proa.load(connected(edges))


def test_a_package_stays_in_its_folder(tmp_path):
    outside = tmp_path / "outside.tflite"
    outside.write_bytes(write(scaled(2.0)))
    folder = tmp_path / "package"
    for name in ("../outside.tflite", str(outside), "link"):
        unpack(package({"models": [name]}), folder)
        if name == "link":
            (folder / name).symlink_to(outside)
        with pytest.raises(proa.InvalidModelError, match="outside the package"):
            proa.load(folder)
    with pytest.raises(proa.FileError, match="not an nnpackage"):
        proa.load(tmp_path)


def samples():
    *inputs, output = layer("int8 per channel", (1, 5, 5, 2), (3, 2, 2, 2))
    operands, states, norms = lstm_operands("hybrid", "peepholes projection")
    bounds = [const([1, 0]), const([3, 4]), const([1, 2])]
    return {
        "convolution": write(single("CONV_2D", inputs, output, **WINDOWS[3][1])),
        "sparse": write(single("FULLY_CONNECTED", [operand((1, 8)), sparse(random((2, 8)), 4, 1), None])),
        "slice": write(single("STRIDED_SLICE", [operand((4, 5)), *bounds], endMask=1)),
        "lstm": write(single("LSTM", [operand((2, 5)), *operands, *states, *norms], fusedActivationFunction=TANH)),
        "variables": write(accumulator(), initializer()),
        "package": zipped(package({}, model=write(scaled(2.0))), compression=zipfile.ZIP_STORED),
    }


def damaged(content, generator):
    copy = bytearray(content)
    if generator.random() < 0.1:
        return copy[: generator.integers(len(copy))]
    for position in generator.integers(len(copy), size=generator.integers(1, 5)):
        copy[position] = generator.choice([0, 1, 2, 255, generator.integers(256)])
    return copy


def is_small(ports):
    return all(
        np.prod([size if isinstance(size, int) else 1 for size in port.shape], dtype=float) < 1e5 for port in ports
    )


@pytest.mark.parametrize("kind", list(samples()))
def test_damaged_copies_run_or_give_one_error(kind):
    content, generator, outcomes = samples()[kind], np.random.default_rng(0), set()
    for _ in range(400):
        try:
            model = proa.load(damaged(content, generator))
            if is_small(model.inputs + model.outputs):
                shapes = [[size if isinstance(size, int) else 1 for size in port.shape] for port in model.inputs]
                model.run(
                    {port.name: np.ones(shape, port.dtype) for port, shape in zip(model.inputs, shapes, strict=True)}
                )
                outcomes.add("ran")
        except proa.Error as error:
            assert not isinstance(error, proa.InternalError), error
            assert "\n" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"ran", "refused"}
