"""Carries an exception from a user's function across the library, which only learns that it failed."""

from collections.abc import Callable
from typing import Any


class Callbacks:
    """A `with` block whose error is replaced by the first that a wrapped function raised."""

    def __init__(self) -> None:
        self._raised: BaseException | None = None

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            try:
                return function(*arguments)
            except BaseException as error:
                self._raised = self._raised or error
                raise

        return call

    def __enter__(self) -> "Callbacks":
        return self

    def __exit__(self, *_: object) -> None:
        if self._raised is not None:
            raise self._raised
