"""What `proa run` reads and writes."""

import os
import resource
import signal

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper
from PIL import Image, ImageOps

from shell_support import build_model, command, complaint, identity_model, report

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
PIXELS = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return name


def as_read(dtype, shape, *arguments):
    """What a model with one input gets from these arguments."""
    command("run", save("model", identity_model(dtype, shape)), *arguments, "-o", "out")
    return np.load("out/y.npy")


@pytest.mark.parametrize(
    "write",
    [
        lambda file: np.save(file, X),
        lambda file: np.save(file, np.asfortranarray(X)),
        lambda file: np.save(file, np.asfortranarray(X.astype(">f4"))),
        lambda file: np.lib.format.write_array(file, X, version=(3, 0)),
        lambda file: np.savez(file, X),
        lambda file: np.savez_compressed(file, x=X),
        lambda file: file.write(numpy_helper.from_array(X).SerializeToString()),
        lambda file: file.write(X.tobytes()),
    ],
)
@pytest.mark.parametrize("prefix", ["", "x="])
def test_the_content_decides_the_format(write, prefix):
    with open("mes données=1", "wb") as file:
        write(file)
    assert_array_equal(as_read("f4", ["n", 3, 4], "-i", prefix + "mes données=1"), X, strict=True)


@pytest.mark.parametrize("dtype", ["f2", "f8", "i1", "u2", "i8", "?"])
@pytest.mark.parametrize("shape", [(), (0,), (3,)])
def test_types_and_shapes_survive(dtype, shape):
    array = np.full(shape, 3).astype(dtype)
    np.save("x.npy", array)
    assert_array_equal(as_read(dtype, shape, "-i", "x.npy"), array, strict=True)


@pytest.mark.parametrize(("dtype", "wider"), [(ml_dtypes.bfloat16, "f4"), (ml_dtypes.int4, "i1")])
def test_types_that_numpy_lacks_are_widened(dtype, wider):
    array = np.array([-8, 0, 7]).astype(dtype)
    save("x.pb", numpy_helper.from_array(array).SerializeToString())
    assert_array_equal(as_read(dtype, [3], "-i", "x.pb"), array.astype(wider), strict=True)


def test_unnamed_files_fill_the_inputs_that_are_left():
    nodes = [helper.make_node("Sub", ["a", "a=b/c:0"], ["y"])]
    save("model", build_model(nodes, {"a": ("f4", [1]), "a=b/c:0": ("f4", [1])}, ["y"]))
    five, two = save("five", np.float32(5).tobytes()), save("two", np.float32(2).tobytes())
    assert report("run", "model", "-i", five, "-i", f"a=b/c:0={two}")["outputs"][0]["max"] == 3
    assert report("run", "model", "-i", five, "-i", f"a={two}")["outputs"][0]["max"] == -3
    assert "twice" in complaint("run", "model", "-i", f"a={two}", "-i", f"a={two}")


@pytest.mark.parametrize("write", [np.save, np.savez_compressed])
def test_a_file_that_is_cut_short_is_refused(write):
    with open("whole", "wb") as file:
        write(file, X)
    save("model", identity_model("f4", X.shape))
    with open("whole", "rb") as file:
        content = file.read()
    for length in range(0, len(content), 13):
        assert '"cut"' in complaint("run", "model", "-i", save("cut", content[:length]))


def test_raw_bytes_of_the_wrong_length():
    message = complaint("run", save("model", identity_model("f4", [2, 3])), "-i", save("x.bin", bytes(23)))
    assert "23 bytes" in message and "float32[2,3] needs 24" in message


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P"])
@pytest.mark.parametrize("form", ["PNG", "BMP"])
def test_image_modes(mode, form):
    Image.fromarray(PIXELS).convert(mode).save("picture", form)
    assert_array_equal(as_read("u1", [1, None, None, 3], "-i", "picture")[0], Image.open("picture").convert("RGB"))


@pytest.mark.parametrize("form", ["PNG", "BMP", "JPEG"])
def test_an_image_that_is_cut_short_is_refused(form):
    Image.fromarray(PIXELS).save("picture", form)
    os.truncate("picture", os.path.getsize("picture") - 40)
    assert '"picture"' in complaint("run", save("model", identity_model("u1", [8, 8])), "-i", "picture")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(PIXELS[..., 0]).save("photo.JPG", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open("photo.JPG")), "f4")
    assert_allclose(as_read("u1", [None, None], "-i", "photo.JPG"), expected, atol=1)


@pytest.mark.parametrize("size", [(5, 7), (30, 33)])
def test_resizing_is_bilinear_as_in_pillow(size):
    Image.fromarray(PIXELS[..., 0]).save("grey.png")
    expected = Image.fromarray(PIXELS[..., 0].astype("f4")).resize(size[::-1], Image.Resampling.BILINEAR)
    assert_allclose(as_read("f4", [1, 1, *size], "-i", "grey.png")[0, 0] * 255, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("dtype", "arguments", "expected"),
    [
        ("f4", [], PIXELS / 255),
        ("f2", [], PIXELS / 255),
        ("f4", ["--white", "255", "--bgr"], PIXELS[..., ::-1]),
        ("f4", ["--mean", "0.4,0.5,0.6", "--std", "0.25"], (PIXELS / 255 - [0.4, 0.5, 0.6]) / 0.25),
        ("f4", ["--mean", "127.5", "--std", "127.5"], PIXELS / 127.5 - 1),
        ("i1", [], PIXELS - 128.0),
    ],
)
def test_pixel_values(dtype, arguments, expected):
    Image.fromarray(PIXELS).save("picture.png")
    actual = as_read(dtype, [1, 3, 12, 20], "-i", "picture.png", *arguments)
    assert_allclose(actual[0].transpose(1, 2, 0), expected.astype(dtype), atol=1e-6)


def test_an_unclear_layout_is_not_guessed():
    Image.fromarray(PIXELS[:3, :3]).save("picture.png")
    assert "--layout" in complaint("run", save("model", identity_model("u1", [1, 3, 3, 3])), "-i", "picture.png")
    assert_array_equal(as_read("u1", [1, 3, 3, 3], "-i", "picture.png", "--layout", "NHWC")[0], PIXELS[:3, :3])


@pytest.mark.parametrize("text", ["a b\nç\nd\n", "\ufeffa b\r\nç\r\nd", "a b \rç\rd\r\r"])
def test_labels(text):
    save("model", identity_model("f4", [1, 3]))
    save("scores", np.float32([2, 3, 1]).tobytes())
    top = report("run", "model", "-i", "scores", "--labels", save("labels", text.encode()))["top"]
    assert [(entry["index"], entry["label"], entry["score"]) for entry in top] == [
        (1, "ç", 3),
        (0, "a b", 2),
        (2, "d", 1),
    ]
    assert "2 labels" in complaint("run", "model", "-i", "scores", "--labels", save("labels", b"a\nb\n"))


def test_output_names_stay_inside_the_folder(tmp_path):
    names = ["../up", str(tmp_path / "absolute"), "..", "a/b", "a:b", "A_b", "-rf", "two\nlines", "é" * 300, "y"]
    save("model", identity_model("f4", [1], results=names))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/y.npy").symlink_to("../x")
    written = report("run", "model", "-i", save("x", bytes(4)), "-o", "out")["outputs"]
    assert [entry["name"] for entry in written] == names
    assert sorted(tmp_path / entry["file"] for entry in written) == sorted((tmp_path / "out").iterdir())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "out", "x"]
    assert (tmp_path / "x").read_bytes() == bytes(4)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    old = as_read("f4", [None], "-i", save("small", bytes(8)))
    large = save("large", bytes(8000))
    assert "y.npy" in command("run", "model", "-i", large, "-o", "out", status=1, preexec_fn=limit_file_size).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["y.npy"]
    assert_array_equal(np.load("out/y.npy"), old)


@pytest.mark.parametrize(("at", "words"), [(16, "2^27 pixels"), (33, "cut short")])
def test_a_png_that_claims_too_much_is_refused(at, words):
    Image.fromarray(PIXELS).save("picture", "PNG")
    with open("picture", "r+b") as file:
        file.seek(at)
        file.write(b"\0\0\x3f\0" * 2 if at == 16 else b"\x70")
    assert words in complaint("run", save("model", identity_model("u1", [8, 8])), "-i", "picture")
