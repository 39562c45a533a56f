"""One request's share of a source."""

from collections.abc import Callable
from typing import NamedTuple


class Part(NamedTuple):
    body: bytes
    media_type: str
    rows: int
    end: int  # where it ends in the source: a count of bytes for text, and of rows otherwise
    checksum: int  # of the source up to there
    done: float | None
    first_line: int = 1
    line_of: Callable[[int], int] | None = None
