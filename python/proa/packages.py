"""A model with all its files and options, to be loaded somewhere else."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from proa.errors import FileError

if TYPE_CHECKING:
    from proa.model import Model

_TIMINGS = "timings.json"


class Package(NamedTuple):
    """`files` are by their paths in one folder, where `model` names the file or folder to load."""

    model: str
    files: dict[str, bytes]
    timings: bytes | None
    options: dict[str, Any]

    def load(self, **changes: object) -> "Model":
        """`changes` replace options."""
        import tempfile

        from proa.model import Model

        if len(self.files) == 1 and self.timings is None:
            return Model(self.files[self.model], **(self.options | changes))
        # The model keeps what it has read open, so the folder can go.
        with tempfile.TemporaryDirectory() as scratch:
            folder, timings = Path(scratch, "model"), Path(scratch, _TIMINGS)
            for name, content in self.files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            timings.write_bytes(self.timings or b"")
            return Model(folder / self.model, **(self.options | {"timings": timings} | changes))


class _HeldFile:
    """Stays readable when its path is deleted or replaced, and takes no memory."""

    _descriptor = -1

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        try:
            self._descriptor = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise FileError(f"cannot open {self._path!r}: {error.strerror}") from error
        self._stamp = self._read_stamp()

    def __del__(self, close: Any = os.close) -> None:
        if self._descriptor >= 0:
            close(self._descriptor)

    def _read_stamp(self) -> tuple[int, int]:
        facts = os.fstat(self._descriptor)
        return facts.st_size, facts.st_mtime_ns

    def read(self) -> bytes:
        size, piece = self._stamp[0], 1 << 30
        content = b"".join(os.pread(self._descriptor, min(piece, size - at), at) for at in range(0, size, piece))
        if self._read_stamp() != self._stamp:
            raise FileError(f"{self._path!r} has been overwritten since the model was loaded; load it again")
        return content


class _Origin:
    """What a model was loaded from."""

    def __init__(self, source: bytes | str | os.PathLike[str], side_files: list[str], options: dict[str, Any]) -> None:
        self._options = dict(options)
        timings = self._options.pop("timings", None)
        self._timings = _HeldFile(timings) if timings else None
        self._files: dict[str, bytes | _HeldFile]
        if isinstance(source, bytes):
            self._model, self._files = "model", {"model": source}
        elif os.path.isdir(source):
            self._model, self._files = ".", {name: _HeldFile(os.path.join(source, name)) for name in side_files}
        else:
            folder, self._model = os.path.split(source)
            self._files = {name: _HeldFile(os.path.join(folder, name)) for name in (self._model, *side_files)}

    def package(self) -> Package:
        files = {name: file if isinstance(file, bytes) else file.read() for name, file in self._files.items()}
        return Package(self._model, files, self._timings.read() if self._timings else None, self._options)
