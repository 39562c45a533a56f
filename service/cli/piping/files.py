"""A file, or standard output, as a sink: one JSON object on each line."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from service.cli.options import state_folder
from service.cli.output import tell
from service.cli.piping.ends import Output
from shoal import limits

REJECTS_BYTES = 100 * limits.MIB


class FileSink:
    """The file is opened for each write, so it may be moved at any time."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def write(self, outputs: Sequence[Output]) -> None:
        lines = msgspec.json.Encoder().encode_lines([output.fields for output in outputs])
        if str(self._path) == "-":
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()
            return
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(b"\n" * self._is_torn() + lines)
            file.flush()
            if self._path.is_file():  # and not a pipe or a device
                os.fsync(file.fileno())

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


class DefaultRejects(FileSink):
    """A file that nobody asked for, so it neither fills the disk nor ends the pipe."""

    def __init__(self, stream: str) -> None:
        super().__init__(state_folder() / "rejects" / f"{stream}.ndjson")
        self._has_failed = False

    def write(self, outputs: Sequence[Output]) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            super().write(outputs)
            if self._path.stat().st_size > REJECTS_BYTES:
                self._path.replace(f"{self._path}.1")
        except OSError as error:
            if not self._has_failed:
                tell(
                    f"Cannot write {self} ({error.strerror}). Give --rejects to keep bad messages."
                )
            self._has_failed = True
