"""Keyword arguments as the library's options, which it defines and checks."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from proa import _native
from proa._callbacks import Callbacks
from proa.errors import InvalidArgumentError
from proa.operators import _Relay
from proa.scheduling import _by_index


def make_options(keywords: Mapping[str, Any], callbacks: Callbacks) -> _native.Options:
    options = _native.Options()
    kinds = _native.option_kinds()
    for name, value in keywords.items():
        if value is None:
            continue
        if name == "scheduler":
            _native.set_scheduler(options, callbacks.wrap(_by_index(value)))
        elif name == "operators":
            if not isinstance(value, Mapping):
                raise InvalidArgumentError(f'option "operators" takes a dict, not a {type(value).__name__}')
            for op, relay in zip(value, map(_Relay, value.values()), strict=True):
                _native.add_operator(options, op, relay, relay.operator.infer is not None)
        elif isinstance(value, Mapping) and kinds.get(name) == "map":
            for key, entry in value.items():
                options.set_entry(name, _spell(key), _spell(entry))
        elif isinstance(value, Iterable) and not isinstance(value, str | bytes) and name in kinds:
            if kinds[name] == "single" or isinstance(value, Mapping):
                expected = "one value" if kinds[name] == "single" else "a list"
                raise InvalidArgumentError(f'option "{name}" takes {expected}, not a {type(value).__name__}')
            for item in value:
                options.set(name, _spell(item))
        else:
            options.set(name, _spell(value))
    return options


def _spell(value: object) -> str:
    """A value as it is written on the command line. In a shape, None is a free size."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable):
        return ",".join("-1" if size is None else str(size) for size in value)
    return str(value)
