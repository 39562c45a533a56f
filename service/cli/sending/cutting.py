"""A source cut into request bodies, one at a time."""

from collections.abc import Collection, Iterator

from service.cli.sending import binary_parts, text_parts
from service.cli.sending.parts import Part
from service.cli.sending.source import Source
from shoal.points.formats import media


def parts_of(source: Source, stops: Collection[int] = ()) -> Iterator[Part]:
    """The parts that have rows. Text is cut at each of `stops`, so that they can be found again."""
    parts = {
        media.CSV: text_parts.of_csv,
        media.NDJSON: text_parts.of_ndjson,
        media.JSON: text_parts.of_json,
    }.get(source.media_type)
    with source.unzipping():
        every = parts(source, stops) if parts else binary_parts.of(source)
        yield from (part for part in every if part.rows)
