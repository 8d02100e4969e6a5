"""Finding the fastest way to run a model on this machine."""

import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from proa import _native
from proa._callbacks import Callbacks
from proa._options import make_options
from proa.model import Model, Source, _native_source


class TunedPlan(NamedTuple):
    name: str
    executor: str
    measured_ms: float


class Tuning(NamedTuple):
    """`plans` were timed whole, the default first. `is_complete` tells whether the budget sufficed for every offer."""

    plans: list[TunedPlan]
    fastest: TunedPlan
    predicted_ms: float
    steps_timed: int
    is_complete: bool

    @property
    def speed_up(self) -> float:
        return self.plans[0].measured_ms / self.fastest.measured_ms


def tune(
    source: Source,
    feed: Mapping[str, object],
    timings: str | os.PathLike[str],
    *,
    budget: float = 30,
    progress: Callable[[float, str], object] | None = None,
    **options: Any,
) -> Tuning:
    """Times every way to run a model on `feed`, for about `budget` seconds at most, and adds to the file `timings`.

    `progress` is told what share is done and what is next; by default a terminal gets a bar. The options are `load`'s.
    """
    model = Model(source, timings="", **options)

    def report(done: float, doing: str) -> int:
        (progress or _show_bar)(done, doing)
        return 0

    with Callbacks() as callbacks:
        native_options = make_options({**options, "timings": timings}, callbacks)
        found = _native.tune(_native_source(source), native_options, model, feed, budget, callbacks.wrap(report))
    plans = [TunedPlan(*plan) for plan in found[0]]
    return Tuning(plans, plans[found[1]], *found[2:])


def _show_bar(done: float, doing: str) -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        bar = f"[{'#' * int(done * 30):<30}] {done:4.0%} {doing}" if done < 1 else ""
        print(f"\r\33[K{bar}", end="", file=sys.stderr, flush=True)
