"""Real models on emulated Arm processors: without the dot product, and with it and 512-bit SVE."""

import subprocess

import numpy as np
import pytest

from shell_support import DEMO, oracle_outputs, run_from_c, unpack_debian_package
from support import ROOT, assert_model_close, model_inputs, model_path


@pytest.mark.parametrize("processor", ["cortex-a72", "max,sve512=on"])
@pytest.mark.parametrize("name", ["blazeface_short_f16.tflite", "mlperf_vww_int8.tflite", "mnist_cntk.onnx"])
def test_real_model(name, processor):
    path, inputs = model_path(name), model_inputs(name)
    raw = run_from_c(path, inputs, ROOT / "build/arm/tests/api/proa_run_from_c", ["qemu-aarch64", "-cpu", processor])
    for expected in oracle_outputs(path, inputs):
        actual, raw = np.frombuffer(raw, expected.dtype, expected.size), raw[expected.nbytes :]
        assert_model_close(actual.reshape(expected.shape), expected)
    assert raw == b""


def test_the_debian_package_on_a_raspberry_pi_4(tmp_path):
    root, fields = unpack_debian_package(ROOT / "build/arm", tmp_path)
    assert fields["Architecture"] == "arm64" and "libfmt" in fields["Depends"]
    arguments = ["run", DEMO / "digits.onnx", "-i", DEMO / "seven.png", "--top", "1", "--labels", DEMO / "labels.txt"]
    assert b" seven " in subprocess.check_output(
        ["qemu-aarch64", "-cpu", "cortex-a72", root / "usr/bin/proa", *arguments]
    )
