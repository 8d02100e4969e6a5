"""Small models, and ways to reach a model through the command line and C."""

import email
import json
import subprocess
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

import proa
from bench.engines import NATIVE
from support import ROOT, assert_model_close, feed_for

BUILD = Path(proa.__file__).parents[2]
DEMO = ROOT / "demo"


def build_model(nodes, inputs, outputs, weights=None):
    """An ONNX file's bytes. `inputs` maps names to (type, shape); the outputs' types are left to be inferred."""
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


def identity_model(dtype, shape, source="x", results=("y",)):
    nodes = [helper.make_node("Identity", [source], [result]) for result in results]
    return build_model(nodes, {source: (dtype, shape)}, results)


def command(*arguments, status=0, **keywords):
    result = subprocess.run([BUILD / "proa", *map(str, arguments)], capture_output=True, text=True, **keywords)
    assert result.returncode == status, result.stderr + result.stdout
    return result


def report(*arguments, **keywords):
    return json.loads(command(*arguments, "--json", **keywords).stdout)


def complaint(*arguments, status=1):
    """The one error that a failing command prints."""
    result = command(*arguments, status=status)
    assert result.stdout == ""
    assert result.stderr.startswith("proa: ") and result.stderr.count("proa: ") == 1
    return result.stderr


def run_from_c(path, inputs, program=BUILD / "tests/api/proa_run_from_c", emulator=()):
    shapes = [",".join(map(str, array.shape)) for array in inputs]
    raw = b"".join(array.tobytes() for array in inputs)
    return subprocess.run([*emulator, program, path, *shapes], input=raw, stdout=subprocess.PIPE, check=True).stdout


def oracle_outputs(path, inputs):
    return NATIVE[path.suffix][1](optimise=False).load(path, inputs, threads=1)


def assert_right_everywhere(path, inputs, scratch):
    """Python gives the oracle's answers, and C and the command line give the same bits as Python."""
    model = proa.load(path)
    feed = feed_for(model, inputs)
    outputs = list(model.run(feed).values())
    for actual, expected in zip(outputs, oracle_outputs(path, inputs), strict=True):
        assert_model_close(actual, expected)

    assert run_from_c(path, inputs) == b"".join(output.tobytes() for output in outputs)

    np.savez(scratch / "inputs.npz", **feed)
    written = report("run", path, "-i", scratch / "inputs.npz", "-o", scratch)["outputs"]
    for entry, output in zip(written, outputs, strict=True):
        np.testing.assert_array_equal(np.load(entry["file"]), output, strict=True)


def unpack_debian_package(build, folder):
    """Makes the package of a build. Gives the root that it is unpacked to, and its control fields."""
    subprocess.run(["cpack", "-B", folder], cwd=build, check=True)
    [package] = folder.glob("*.deb")
    subprocess.run(["dpkg-deb", "--extract", package, folder / "root"], check=True)
    return folder / "root", email.message_from_bytes(subprocess.check_output(["dpkg-deb", "--field", package]))
