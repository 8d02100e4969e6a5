"""What a scheduler of one's own is asked."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from proa.errors import InvalidArgumentError
from proa.observers import SourceNode


class Offer(NamedTuple):
    """A way to run some nodes as one step. `is_usual` marks what its back end expects to be best."""

    nodes: tuple[SourceNode, ...]
    backend: str
    kernel: str
    threads: int
    is_usual: bool
    predicted_ms: float
    is_measured: bool


Scheduler = Callable[[Sequence[Offer]], Offer]


def _by_index(scheduler: Scheduler) -> Callable[[list[tuple[Any, ...]]], int]:
    def choose(described: list[tuple[Any, ...]]) -> int:
        offers = [Offer(tuple(SourceNode(*node) for node in nodes), *rest) for nodes, *rest in described]
        chosen = scheduler(tuple(offers))
        if chosen not in offers:
            raise InvalidArgumentError(f"expected the scheduler to return one of its offers, got {chosen!r}")
        return offers.index(chosen)

    return choose
