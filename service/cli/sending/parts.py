"""A source cut into request bodies, one at a time."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from service.cli.sending.source import Source
from service.points.formats import media

PART_BYTES = 4_000_000


class Part(NamedTuple):
    body: bytes
    media_type: str
    rows: int
    end: int  # where it ends in the source: a count of bytes for text, and of rows otherwise
    checksum: int  # of the source up to there
    done: float | None
    first_line: int = 1
    line_of: Callable[[int], int] | None = None


def parts_of(source: Source, stops: Collection[int] = ()) -> Iterator[Part]:
    """The parts that have rows. Text is cut at each of `stops`, so that they can be found again."""
    from service.cli.sending import binary_parts, text_parts

    parts = {
        media.CSV: text_parts.of_csv,
        media.NDJSON: text_parts.of_ndjson,
        media.JSON: text_parts.of_json,
    }.get(source.media_type)
    with source.unzipping():
        every = parts(source, stops) if parts else binary_parts.of(source)
        yield from (part for part in every if part.rows)
