"""A file, or standard output, as a sink: one JSON object on each line."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from service.cli.options import state_folder
from service.cli.piping.ends import Output
from shoal import limits

_REJECTS_BYTES = 100 * limits.MIB


class FileSink:
    """The file is made at the first write and opened for each, so it may be moved at any time."""

    def __init__(self, path: Path, most_bytes: int | None = None) -> None:
        """A file that has passed `most_bytes` is renamed, in place of the one before it."""
        self._path, self._most_bytes = path, most_bytes

    def __str__(self) -> str:
        return "standard output" if str(self._path) == "-" else str(self._path)

    def write(self, outputs: Sequence[Output]) -> None:
        lines = msgspec.json.Encoder().encode_lines([output.fields for output in outputs])
        if str(self._path) == "-":
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            if self._is_torn():
                lines = b"\n" + lines
            file.write(lines)
            file.flush()
            if self._path.is_file():  # and not a pipe or a device
                os.fsync(file.fileno())
        if self._most_bytes and self._path.stat().st_size > self._most_bytes:
            self._path.replace(f"{self._path}.1")

    def _is_torn(self) -> bool:
        """Whether a pipe was killed in the middle of the last line."""
        if not (self._path.is_file() and self._path.stat().st_size):
            return False
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"

    def written(self) -> bool:
        return True

    def close(self) -> None:
        pass


def default_rejects(stream: str) -> FileSink:
    return FileSink(state_folder() / "rejects" / f"{stream}.ndjson", _REJECTS_BYTES)
