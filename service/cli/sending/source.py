"""The file or pipe that is being sent."""

import gzip
import os
import re
import select
import shutil
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, RawIOBase, TextIOWrapper
from pathlib import Path
from typing import IO, Any, Self, cast

from service.cli.output import Failure
from shoal.points.formats import media
from shoal.points.formats.media import Hints

LINGER_SECONDS = 0.5  # how long rows from a slow pipe wait for more

_HEAD_BYTES = 1 << 16
_STARTS_WITH_POINT = re.compile(rb'\{\s*["}]|\[\s*(-?\d|null|NaN)[^\]]*(\]\s*(\n|\Z)|\Z)')
_COLLECTION = re.compile(rb'\{.*?("type"\s*:\s*"FeatureCollection"|"features"\s*:\s*\[\s*\{)', re.S)
_UNFINISHED_LINE = re.compile(rb"[^\r\n]*[^}\]\s][ \t]*[\r\n]")
_NAMED = {
    "csv": media.CSV,
    "tsv": media.CSV,
    "json": media.JSON,
    "ndjson": media.NDJSON,
    "jsonl": media.NDJSON,
    "arrow": media.ARROW,
    "arrows": media.ARROW,
    "feather": media.ARROW,
    "parquet": media.PARQUET,
    "npy": media.NPY,
    "xlsx": media.XLSX,
    "geojson": media.JSON,
    "gpx": media.GPX,
    "arff": media.ARFF,
}


class _AsUtf8(RawIOBase):
    """Text, read as the bytes of UTF-8."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._left = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._left or self._text.read(len(buffer)).encode()
        data, self._left = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)


class Source:
    """Open from `with` to its end. `file` gives the bytes, unzipped."""

    def __init__(self, path: Path, format_name: str | None, hints: Hints) -> None:
        self.path = path
        self.name = "standard input" if str(path) == "-" else path.name
        self.hints = hints
        self._format_name = format_name

    def again(self) -> "Source":
        return Source(self.path, self._format_name, self.hints)

    def __enter__(self) -> Self:
        with ExitStack() as stack, self.unzipping():
            piped = str(self.path) == "-"
            raw = sys.stdin.buffer if piped else stack.enter_context(self.path.open("rb"))
            self._raw = self.file = cast(BufferedReader, raw)
            about = os.fstat(raw.fileno())
            self.is_file = not piped and stat.S_ISREG(about.st_mode)
            self._size = about.st_size if stat.S_ISREG(about.st_mode) else 0
            if self.file.peek(2).startswith(b"\x1f\x8b"):
                unzipped = stack.enter_context(gzip.GzipFile(fileobj=raw))
                self.file = cast(BufferedReader, unzipped)
            if not media.by_magic(head := self.file.peek(8)):
                encoding = media.encoding_of(head, self.hints.charset)
                if encoding != "utf-8":
                    text = TextIOWrapper(self.file, encoding, newline="")
                    self.file = BufferedReader(_AsUtf8(stack.enter_context(text)), _HEAD_BYTES)
            self.is_live = self.file is raw and not self._size and os.name == "posix"
            self.media_type = self._recognise(self.file.peek(_HEAD_BYTES))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @contextmanager
    def unzipping(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Failure(f"{self.name} is not whole, valid gzip: {error}.") from None
        except UnicodeError as error:
            raise Failure(f"{self.name} is not in the encoding that is stated: {error}.") from None

    def done(self) -> float | None:
        """How much has been read, from 0 to 1, if the size is known."""
        return min(1, self._raw.tell() / self._size) if self._size else None

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, and none only at the end. A slow pipe gives what it has."""
        if not self.is_live:
            return self.file.read(size)
        pieces = [self.file.read1(size)]
        until = time.monotonic() + LINGER_SECONDS
        while pieces[-1] and (size := size - len(pieces[-1])) and self.has_more(until):
            pieces.append(self.file.read1(size))
        return b"".join(pieces)

    def has_more(self, until: float) -> bool:
        """Whether a pipe has bytes, or has ended, by a time on the monotonic clock."""
        wait = until - time.monotonic()
        return wait > 0 and bool(select.select([self.file], [], [], wait)[0])

    def seekable(self) -> IO[bytes]:
        """For formats that are not read from front to back, a pipe is first saved on disk."""
        if self.is_file and self.file is self._raw:
            return self.file
        copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(self.file, copy, 1 << 20)
        self._raw, self._size = cast(BufferedReader, copy), copy.tell()
        copy.seek(0)
        return copy

    def _recognise(self, head: bytes) -> str:
        """Names mislead (.json often holds a point on each line), so the content comes first."""
        if evident := media.by_magic(head) or media.by_markup(head):
            return evident
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix[1:]
        named = _NAMED.get(self._format_name or suffix, media.CSV)
        if self._format_name == "csv" or named not in (media.CSV, media.JSON, media.NDJSON):
            return named
        text = head.removeprefix(media.BOM).lstrip()
        if _COLLECTION.match(text) and b'"Feature' in text:
            return media.GEOJSON
        if media.is_json_batch(text):
            return media.JSON
        if not _STARTS_WITH_POINT.match(text):
            return named
        is_spread = named != media.NDJSON and _UNFINISHED_LINE.match(text)
        return media.JSON if is_spread else media.NDJSON
