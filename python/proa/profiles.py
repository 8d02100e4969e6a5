"""Where a model's time goes."""

import html
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from proa import _native
from proa.errors import FileError, InvalidArgumentError

# The values are proa_report's.
_TABLES = {"node": 0, "order": 1, "op": 2}
_JSON, _TRACE, _HTML = 3, 4, 5
_GRAPHS = {"planned": 6, "imported": 7}


class Peaks(NamedTuple):
    """The most that the processors can do: multiply-accumulates, and reading from L2 and from main memory."""

    fp32_gmacs: float
    fp32_instruction: str
    int8_gmacs: float
    int8_instruction: str
    cache_gbs: float
    memory_gbs: float


def measure_peaks(threads: int = 1) -> Peaks:
    return Peaks(*_native.measure_peaks(threads))


class Profile:
    """What `Model.profile` measured. It prints as a table, and shows as a page in a notebook."""

    def __init__(self, measured: _native.Profile) -> None:
        self._measured = measured

    @cached_property
    def data(self) -> dict[str, Any]:
        """All the figures, as `proa profile --json` prints them."""
        return dict(json.loads(self._measured.report(_JSON, 0)))

    def table(self, by: Literal["node", "op", "order"] = "node", top: int | None = None) -> str:
        """The slowest steps, the slowest operator types, or the steps in running order; all rows unless `top`."""
        if top is not None and top < 1:
            raise InvalidArgumentError(f"expected top to be positive or None, got {top}")
        return self._measured.report(_choose("by", by, _TABLES), top or 0)

    def save(self, path: str | os.PathLike[str], graph: Literal["planned", "imported"] = "planned") -> None:
        """Writes a trace for Perfetto (.json), a page (.html) or a Graphviz graph (.dot), whole or not at all."""
        kinds = {".json": _TRACE, ".html": _HTML, ".dot": _choose("graph", graph, _GRAPHS)}
        text = self._measured.report(_choose("the file's suffix", Path(path).suffix.lower(), kinds), 0)
        unfinished = Path(path).with_name(f".proa-{os.urandom(8).hex()}.part")
        try:
            unfinished.write_text(text, encoding="utf-8")
            unfinished.replace(path)
        except OSError as error:
            unfinished.unlink(missing_ok=True)
            raise FileError(f"cannot write {os.fspath(path)!r}: {error.strerror}") from error

    def __repr__(self) -> str:
        return self.table(top=25).rstrip("\n")

    def _repr_html_(self) -> str:
        page = html.escape(self._measured.report(_HTML, 0))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:900px;border:0" srcdoc="{page}"></iframe>'


def _choose(what: str, name: str, choices: dict[str, int]) -> int:
    if name not in choices:
        raise InvalidArgumentError(f"expected {what} to be one of {', '.join(map(repr, choices))}, got {name!r}")
    return choices[name]
