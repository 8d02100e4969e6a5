"""Proa runs trained neural networks: ONNX, TFLite, circle and nnpackage."""

from proa import _native
from proa.errors import (
    CancelledError,
    Error,
    FileError,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    QueueFullError,
    TimedOutError,
    UnsupportedError,
)
from proa.model import Context, Model, Placement, Port, Quantization, TimedPlan, load
from proa.observers import Observer, Step, StepTimes
from proa.operators import Operator, TensorType
from proa.packages import Package
from proa.profiles import Peaks, Profile, measure_peaks
from proa.scheduling import Offer
from proa.tuning import Tuning, tune

__version__ = _native.version()

__all__ = [
    "CancelledError",
    "Context",
    "Error",
    "FileError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Model",
    "Observer",
    "Offer",
    "Operator",
    "OutOfMemoryError",
    "Package",
    "Peaks",
    "Placement",
    "Port",
    "Profile",
    "Quantization",
    "QueueFullError",
    "Step",
    "StepTimes",
    "TensorType",
    "TimedOutError",
    "TimedPlan",
    "Tuning",
    "UnsupportedError",
    "load",
    "measure_peaks",
    "tune",
]
