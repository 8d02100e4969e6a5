"""What `cmake --install` leaves is enough for a user's program."""

import shutil
import subprocess

import numpy as np
import pytest

import proa
from onnx_support import floats, with_constants
from shell_support import BUILD, DEMO, run_from_c, unpack_debian_package
from support import ROOT, assert_operator_close

PROJECT = ROOT / "tests/api/installed"
IMAGE = [np.ones((1, 1, 8, 8), np.float32)]


def call(*arguments):
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_find_package(prefix, tmp_path):
    call("cmake", "-S", PROJECT, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    model = DEMO / "digits.onnx"
    assert run_from_c(model, IMAGE, tmp_path / "run_from_c") == run_from_c(model, IMAGE)


def test_pkg_config_and_the_cpp_header(prefix, tmp_path):
    flags = call("pkg-config", "--cflags", "--libs", next(prefix.rglob("proa.pc"))).split()
    source, program = tmp_path / "name.cpp", tmp_path / "name"
    source.write_text(
        "#include <proa/proa.hpp>\n#include <cstdio>\n"
        "int main(int, char** argv) { std::puts(proa::Model(argv[1]).inputs()[0].name); }"
    )
    call("g++", "-std=c++20", source, "-o", program, *flags, f"-Wl,-rpath,{next(prefix.rglob('libproa.so')).parent}")
    assert call(program, DEMO / "digits.onnx") == "image\n"


def test_the_command_finds_its_library(prefix):
    assert "probabilities" in call(prefix / "bin/proa", "inspect", DEMO / "digits.onnx")


def test_only_the_c_interface_is_exported(prefix):
    symbols = call(
        "nm", "--dynamic", "--defined-only", "--format=just-symbols", next(prefix.rglob("libproa.so"))
    ).split()
    assert "proa_model_run" in symbols and [name for name in symbols if not name.startswith("proa_")] == []


def test_a_missing_library_gives_the_command_that_installs_it(tmp_path):
    hidden = ["-DCMAKE_FIND_ROOT_PATH=/none", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    result = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, *hidden], capture_output=True, text=True)
    assert result.returncode != 0 and "sudo apt-get install libfmt-dev libhwy-dev" in result.stderr


def test_the_debian_package_holds_a_working_command(tmp_path):
    root, fields = unpack_debian_package(BUILD, tmp_path)
    assert "libfmt" in fields["Depends"] and "opencl" not in fields["Depends"]
    assert "probabilities" in call(root / "usr/bin/proa", "inspect", DEMO / "digits.onnx")
    assert (root / "usr/include/proa/proa.h").is_file()


@pytest.fixture(scope="module")
def sparse_backend(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backend")
    source = shutil.copytree(ROOT / "examples/sparse_backend", folder / "source")
    call("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release")
    call("cmake", "--build", folder)
    return folder / "libsparse.so"


def test_an_outside_back_end_is_placed_profiled_and_tuned(sparse_backend, tmp_path):
    pruned, bias, dense = floats(300, 500) * (floats(300, 500, seed=1) > 2.6), floats(500), floats(500, 7)
    text = "g (float[n,300] x) => (float[] y) { a = MatMul(x, p)  b = Add(a, c)  r = Relu(b)  y = MatMul(r, d) }"
    content, feed = with_constants(text, p=pruned, c=bias, d=dense).SerializeToString(), {"x": floats(2, 300)}
    options = {"backends": [sparse_backend, "cpu"], "threads": 1}
    model = proa.load(content, **options)
    assert_operator_close(model.run(feed)["y"], np.maximum(feed["x"] @ pruned + bias, 0) @ dense)
    assert [node.backend for node in model.placement(feed)] == ["sparse", "sparse", "cpu", "cpu"]
    assert "sparse_product" in str(model.profile(feed, runs=1, peaks=False))
    pinned = proa.load(content, place={"#0": "cpu"}, **options)
    assert {node.backend for node in pinned.placement(feed)} == {"cpu"}
    proa.tune(content, feed, tmp_path / "t.json", budget=0.3, **options)
    assert "sparse_product" in (tmp_path / "t.json").read_text()


def test_a_back_end_of_another_version_or_none_is_refused(tmp_path):
    (tmp_path / "new.c").write_text("const int proa_backend_entry[32] = {99};")
    call("cc", "-shared", "-fPIC", tmp_path / "new.c", "-o", tmp_path / "new.so")
    for path, cause in (tmp_path / "new.so", "version 99"), (tmp_path / "new.c", "cannot start"):
        with pytest.raises(proa.UnsupportedError, match=cause):
            proa.load(DEMO / "digits.onnx", backends=[path])
