"""A source cut into request bodies, one at a time."""

import zlib
from collections.abc import Collection, Iterator
from urllib.parse import quote

from service.cli.output import Failure
from service.cli.sending import binary_parts, text_parts
from service.cli.sending.parts import Part
from service.cli.sending.source import Source
from shoal import limits
from shoal.points.decoding import as_table, decode
from shoal.points.formats import media


def _whole(source: Source, stops: Collection[int]) -> Iterator[Part]:
    """A format that cannot be cut goes as one request."""
    if len(body := source.file.read(limits.BODY_BYTES + 1)) > limits.BODY_BYTES:
        raise Failure(
            f"{source.name} is over {limits.BODY_BYTES // limits.MIB} MiB, and its format cannot "
            "be sent in parts. Save it as CSV, NDJSON or Parquet."
        )
    told = {"header": source.hints.header, "sheet": source.hints.sheet}
    kind = source.media_type + "".join(f"; {n}={quote(v)}" for n, v in told.items() if v)
    table = as_table(decode(body, kind))
    yield Part(body, kind, table.rows, len(body), zlib.crc32(body), 1.0, 1, table.line_of)


def parts_of(source: Source, stops: Collection[int] = ()) -> Iterator[Part]:
    """The parts that have rows. Text is cut at each of `stops`, so that they can be found again."""
    parts = {
        media.CSV: text_parts.of_csv,
        media.NDJSON: text_parts.of_ndjson,
        media.JSON: text_parts.of_json,
        **dict.fromkeys((media.XLSX, media.GEOJSON, media.GPX, media.ARFF), _whole),
    }.get(source.media_type)
    with source.unzipping():
        every = parts(source, stops) if parts else binary_parts.of(source)
        yield from (part for part in every if part.rows)
