"""Operators of one's own, for the option `operators`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proa.errors import InvalidArgumentError


class TensorType(NamedTuple):
    """A free size is None. `value` is there for a constant, and for any input once the model runs."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    value: NDArray[Any] | None = None


class Operator(NamedTuple):
    """Both are called with the inputs, and the attributes as keywords: `run` with arrays, `infer` with TensorTypes.

    Each returns one of the same, or a list. Without `infer`, the outputs are like the first input.
    """

    run: Callable[..., Any]
    infer: Callable[..., TensorType | Sequence[TensorType]] | None = None


_Operand = tuple[np.dtype[Any], list[int], NDArray[Any] | None]


class _Relay:
    """Dresses the native module's tuples for an operator, and checks what that returns."""

    def __init__(self, operator: Operator | Callable[..., Any]) -> None:
        self.operator = operator if isinstance(operator, Operator) else Operator(operator)
        if not callable(self.operator.run):
            raise InvalidArgumentError(f"expected a function or a proa.Operator, got {type(operator).__name__}")

    def infer(
        self, attributes: dict[str, Any], inputs: list[_Operand | None], outputs: list[None]
    ) -> list[tuple[str, list[int]]]:
        assert self.operator.infer is not None
        types = [x and TensorType(x[0], tuple(None if size < 0 else size for size in x[1]), x[2]) for x in inputs]
        inferred = _one_for_each(self.operator.infer(*types, **attributes), outputs)
        return [(np.dtype(y[0]).name, [-1 if size is None else int(size) for size in y[1]]) for y in inferred]

    def run(
        self, attributes: dict[str, Any], inputs: list[_Operand | None], outputs: list[_Operand]
    ) -> list[NDArray[Any]]:
        returned = self.operator.run(*(x and x[2] for x in inputs), **attributes)
        results = [np.asarray(y) for y in _one_for_each(returned, outputs)]
        for index, (y, (dtype, shape, _)) in enumerate(zip(results, outputs, strict=True)):
            if (y.dtype, list(y.shape)) != (dtype, shape):
                raise ValueError(f"expected output {index} to be {dtype}{shape}, got {y.dtype}{list(y.shape)}")
        return results


def _one_for_each(returned: Any, outputs: Sequence[object]) -> list[Any]:
    results = list(returned) if type(returned) in (list, tuple) else [returned]
    if len(results) != len(outputs):
        raise ValueError(f"expected {len(outputs)} outputs, got {len(results)}")
    return results
