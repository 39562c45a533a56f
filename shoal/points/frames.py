"""Data in memory, read into valid points by the steps that the server takes for requests."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from shoal.errors import InvalidArgument, InvalidPoint, ShoalError
from shoal.points.batch import Batch
from shoal.points.bodies import bodies_of, is_frame, renumbered
from shoal.points.decoding import as_table, decode
from shoal.points.layout import Layout, infer_layout
from shoal.points.reading import Reader
from shoal.points.settings import PointSettings
from shoal.points.table import Fault, PointTable, refusal


class Points(NamedTuple):
    layout: Layout
    batch: Batch  # every row, the incomplete ones too
    incomplete: dict[int, Fault]  # the rows that `missing="skip"` leaves out


def has_names(rows: Any) -> bool:
    """Whether this is a data frame, an array of records or a list of dicts."""
    if isinstance(rows, list | tuple):
        return bool(rows) and hasattr(rows[0], "keys")
    return is_frame(rows) or bool(getattr(getattr(rows, "dtype", None), "names", None))


def tables_of(rows: Any) -> Iterator[PointTable]:
    """What the server would decode from each of the requests in which the client sends `rows`."""
    for body in bodies_of(rows):
        yield as_table(decode(body.content, body.media_type))


def read_tables(
    tables: Iterable[PointTable],
    settings: PointSettings,
    layout: Layout | None = None,
    attributes: Iterable[str] = (),
) -> Points:
    """Raises for the first bad row. Without a `layout`, the first table decides it."""
    incomplete: dict[int, Fault] = {}
    batches, start = [], 0
    known, now = dict.fromkeys(attributes), time.time()
    for table in tables:
        is_first, layout = layout is None, layout or infer_layout(table, settings, now)
        batch, faults, left_out, _ = Reader(settings, layout).read(table, known, now, is_first)
        if faults:
            raise renumbered(refusal(min(faults), faults[min(faults)]), start)
        batches.append(batch)
        incomplete |= {start + row: fault for row, fault in left_out.items()}
        known |= dict.fromkeys(batch.attributes)
        start += table.rows
    if layout is None or not batches:
        raise InvalidPoint("There are no points.")
    return Points(layout, Batch.join(batches), incomplete)


@contextmanager
def as_value_errors() -> Iterator[None]:
    """Python's users expect a ValueError for bad data, and have a model and not a stream."""
    try:
        yield
    except ShoalError as error:
        detail = error.detail.replace("reate the stream with", "reate the model with")
        raise InvalidArgument(detail.replace("his stream", "his model"), **error.members) from None
