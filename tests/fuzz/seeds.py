"""A pytest plug-in that gathers seeds for the fuzzers, by format, in the folder that --seeds names: the small models
that the tests load, and the input and timings files that they write."""

import hashlib
import io
import zipfile
from pathlib import Path

import pytest

import proa

LARGEST = 20_000
KINDS = {".npy": "input", ".npz": "input", ".pb": "input", ".png": "input", ".jpg": "input", ".bmp": "input"}


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True)


def save(folder, content):
    if 0 < len(content) <= LARGEST:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def zipped(folder):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for file in sorted(path for path in folder.rglob("*") if path.is_file()):
            writer.writestr(zipfile.ZipInfo(str(file.relative_to(folder))), file.read_bytes())
    return archive.getvalue()


def save_model(seeds, content):
    is_tflite = content[4:8] in (b"TFL3", b"CIR0")
    save(seeds / ("tflite" if is_tflite else "package" if b"PK\3\4" in content[:6] else "onnx"), content)


@pytest.fixture(autouse=True)
def gather_seeds(request, monkeypatch):
    seeds, load = request.config.getoption("seeds").resolve(), proa.Model.__init__

    def load_and_save(self, source, **options):
        load(self, source, **options)
        if isinstance(source, bytes):
            save_model(seeds, source)
        elif isinstance(source, Path) and source.is_dir():
            save_model(seeds, zipped(source))
        elif isinstance(source, Path) and source.stat().st_size <= LARGEST:
            save_model(seeds, source.read_bytes())

    monkeypatch.setattr(proa.Model, "__init__", load_and_save)
    scratch = request.getfixturevalue("tmp_path") if "tmp_path" in request.fixturenames else None
    yield
    for file in scratch.iterdir() if scratch else ():
        kind = "timings" if file.name.endswith("timings.json") else KINDS.get(file.suffix)
        if kind and file.is_file():
            save(seeds / kind, file.read_bytes())
