"""Models and contexts. `run` is inherited from the native classes, so that a call executes no Python."""

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from proa import _native
from proa._callbacks import Callbacks
from proa._options import make_options
from proa.errors import InvalidArgumentError
from proa.observers import Observer, _Relay
from proa.packages import Package, _Origin
from proa.profiles import Profile

if TYPE_CHECKING:
    from proa.requests import Outputs, Priority, Request, Runner

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


class Quantization(NamedTuple):
    """real = scale * (stored - zero_point). With one scale for each channel, `axis` is where the channels lie."""

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...]
    axis: int | None = None


class Port(NamedTuple):
    """An input or output. A free size in `shape` is the file's name for it, or None."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...]
    quantization: Quantization | None
    optional: bool
    tensor_index: int | None = None


class Placement(NamedTuple):
    """What became of one node of the file. `backend` is empty where nothing is left to run.

    A step's time counts for its main node. `measured_ms` is None unless the model was run.
    """

    node: str
    op: str
    backend: str
    kernel: str
    reason: str
    macs: int
    predicted_ms: float
    measured_ms: float | None


class TimedPlan(NamedTuple):
    """The times are of a whole run, with transfers."""

    nodes: list[Placement]
    executor: str
    predicted_ms: float
    measured_ms: float


def _submit(
    self: "Runner",
    feed: Mapping[str, object],
    out: Mapping[str, object] | None = None,
    *,
    priority: "Priority" = "normal",
    timeout: float | None = None,
    lend: bool = False,
    block: bool = True,
) -> "Request":
    """Queues a run. The inputs are copied unless `lend`. A full queue raises where `block` is false."""
    from proa.requests import Submission

    return Submission(self, feed, out, priority, timeout, lend).submit(block)


async def _run_async(
    self: "Runner",
    feed: Mapping[str, object],
    out: Mapping[str, object] | None = None,
    *,
    priority: "Priority" = "normal",
    timeout: float | None = None,
    lend: bool = False,
) -> "Outputs":
    """As `submit`, but it waits for room and for the result without blocking the event loop."""
    from proa.requests import Submission

    return await Submission(self, feed, out, priority, timeout, lend).run()


class Context(_native.Context):
    """One request's working memory, and a streaming model's state. One run at a time."""

    submit = _submit
    run_async = _run_async

    def observe(self, observer: Observer | None, *, counters: bool = False) -> None:
        """Replaces this context's observer. With `counters`, its steps count cycles and instructions too."""
        if not isinstance(observer, Observer | None):
            raise InvalidArgumentError(f"expected a proa.Observer or None, got {type(observer).__name__}")
        _native.observe(self, None if observer is None else _Relay(observer), counters)

    def record_timings(self) -> None:
        """Replaces this context's observer with one that keeps its steps' times."""
        _native.record_timings(self)

    def save_timings(self, path: str | os.PathLike[str]) -> None:
        """Merges the recorded times into a timings file. Recording goes on."""
        _native.save_timings(self, path)


class Model(_native.Model):
    """A loaded model: immutable, and safe to use from any number of threads."""

    submit = _submit
    run_async = _run_async

    def __init__(self, source: Source, **options: object) -> None:
        source = _native_source(source)
        with Callbacks() as callbacks:
            super().__init__(source, make_options(options, callbacks))
        self._origin = _Origin(source, [os.fsdecode(name) for name in self._side_files()], options)
        for notice in self._notices():
            warnings.warn(notice, stacklevel=3)

    @property
    def inputs(self) -> list[Port]:
        return [_port(*fields) for fields in self._inputs()]

    @property
    def outputs(self) -> list[Port]:
        return [_port(*fields) for fields in self._outputs()]

    @property
    def metadata(self) -> dict[str, str | bytes]:
        """The file's own key-value pairs as text, and its embedded files as bytes."""
        return self._metadata()

    def package(self) -> Package:
        """The model's files and options, which is what pickling it stores."""
        return self._origin.package()

    def __reduce__(self) -> tuple[Any, ...]:
        return Package.load, (self.package(),)

    def close(self) -> None:
        """Cancels this model's requests, waits until they have ended, and refuses new ones."""
        _native.close(self)

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def context(self) -> Context:
        return Context(self)

    def placement(self, feed: Mapping[str, object]) -> list[Placement]:
        """Where each node of the file would run for inputs of these shapes. Nothing is run."""
        return [Placement(*fields[:-1], None) for fields in self._plan(feed, 0)[0]]

    def time_plan(self, feed: Mapping[str, object], seconds: float = 0.5) -> TimedPlan:
        """As `placement`, but it runs the model too, and puts the measured times beside the predicted ones."""
        if not seconds > 0:
            raise InvalidArgumentError(f"expected a positive number of seconds, got {seconds}")
        plan = self._plan(feed, seconds)
        return TimedPlan([Placement(*fields) for fields in plan[0]], *plan[1:])

    def profile(
        self,
        feed: Mapping[str, object],
        *,
        runs: int | None = None,
        seconds: float = 1.0,
        counters: bool = False,
        peaks: bool = True,
    ) -> Profile:
        """Times each step over `runs` runs from fresh state, or over as many as fit `seconds`."""
        return Profile(_native.profile(self, feed, runs or 0, seconds, counters, peaks))


def load(source: Source, **options: object) -> Model:
    """Loads a model from a path or from its bytes. The options are those of `proa run --help`."""
    return Model(source, **options)


def _native_source(source: Source) -> bytes | str | os.PathLike[str]:
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
        raise InvalidArgumentError(f"a model is given as a path or as bytes, not as {type(source).__name__}")
    return bytes(source) if isinstance(source, bytearray | memoryview) else source


def _port(
    name: str,
    dtype: np.dtype[Any],
    shape: list[int | str | None],
    optional: bool,
    scales: list[float],
    zero_points: list[int],
    axis: int,
    tensor_index: int,
) -> Port:
    quantization = None
    if len(scales) == 1:
        quantization = Quantization(scales[0], zero_points[0])
    elif scales:
        quantization = Quantization(tuple(scales), tuple(zero_points), axis)
    return Port(name, dtype, tuple(shape), quantization, optional, None if tensor_index < 0 else tensor_index)
