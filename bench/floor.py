"""The least time that a model's multiply-accumulates can take, done directly at the machine's measured peak rate."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import proa
from bench.inputs import Array


class Peak(NamedTuple):
    instruction: str
    gmacs: float


class Work(NamedTuple):
    macs: int
    precision: str

    def floor_ms(self, peaks: dict[str, Peak]) -> float:
        return self.macs / peaks[self.precision].gmacs / 1e6


def measure_peaks(threads: int) -> dict[str, Peak]:
    """For "fp32" and "int8", with this many threads at once."""
    peaks = proa.measure_peaks(threads)
    return {
        "fp32": Peak(peaks.fp32_instruction, peaks.fp32_gmacs),
        "int8": Peak(peaks.int8_instruction, peaks.int8_gmacs),
    }


def count_work(path: Path, inputs: Sequence[Array]) -> Work | None:
    """As Proa counts it. A model that quantizes any activation is taken to be int8 throughout."""
    try:
        model = proa.load(path, threads=1)
        nodes = model.placement(dict(zip((p.name for p in model.inputs if not p.optional), inputs, strict=True)))
    except (proa.Error, ValueError):
        return None
    quantizers = {"QUANTIZE", "QuantizeLinear", "DynamicQuantizeLinear"}
    quantized = any(port.quantization for port in model.inputs) or any(node.op in quantizers for node in nodes)
    macs = sum(node.macs for node in nodes)
    return Work(macs, "int8" if quantized else "fp32") if macs else None
