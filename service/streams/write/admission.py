"""Validates a group of requests together, so that what is logged can never fail in the fold."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from service.streams.fold.state import StreamState
from service.streams.log.entries import Entry, Start, points_of
from service.streams.write.sizes import check_size
from shoal.errors import ShoalError
from shoal.points import json_rows
from shoal.points.batch import Batch
from shoal.points.decoding import OnePoint
from shoal.points.layout import infer_layout
from shoal.points.reading import Reader, Reading
from shoal.points.table import Fault, PointTable, refusal
from stream_algos.preprocess.filling import first_values

Skipped = dict[int, Fault]


class Accepted(NamedTuple):
    """The answer to a request. `labels` has a column for each of the models' outputs."""

    seq: int
    points: int
    labels: list[list[Any]] | None = None
    skipped: Skipped | None = None
    duplicate: bool = False


@dataclass(slots=True, eq=False)
class Submission:
    """One request's points."""

    points: OnePoint | PointTable
    size: int = 0  # of the body
    key: str | None = None
    sequence: int = -1  # if the key is a producer's
    digest: str = ""
    labels: bool = True
    skip_bad_rows: bool = False
    misreadings: int = 0  # times that it was read by a layout that the store then refused
    answer: asyncio.Future[Accepted] = field(init=False)


class Admitted(NamedTuple):
    submission: Submission
    points: int
    skipped: Skipped | None


@dataclass
class Admission:
    """The entries to log, whose points belong to the `admitted` requests in that order."""

    entries: list[Entry] = field(default_factory=list)
    admitted: list[Admitted] = field(default_factory=list)
    refused: list[tuple[Submission, ShoalError]] = field(default_factory=list)


def admit(state: StreamState, group: list[Submission]) -> Admission:
    """Read the requests by the stream's layout. Until it has one, they must come one at a time."""
    admission, batches, now, reader = Admission(), [], time.time(), None
    for part in _parts(group):
        try:
            table = _table(part)
            if state.facts.layout:
                reader = state.reader
            else:
                reader = Reader(state.settings, infer_layout(table, state.settings, now))
                check_size(state.settings, len(reader.layout.features))
            reading = reader.read(table, state.facts.attributes, now)
            if not state.facts.layout:
                _require_means(reader, reading)
        except ShoalError as error:
            admission.refused += [(submission, error) for submission in part]
        else:
            batches.append(_admit_or_refuse(part, table, reading, admission))
    if reader and (batches := [batch for batch in batches if len(batch)]):
        batch = Batch.join(batches)
        if not state.facts.layout:
            layout = reader.layout
            admission.entries.append(Start(layout, _first_values(reader, batch), layout.digest))
        admission.entries += points_of(batch)
    return admission


def _parts(group: list[Submission]) -> list[list[Submission]]:
    """The requests that can be read as one table: single points with the same fields and types."""
    parts: dict[Any, list[Submission]] = {}
    for submission in group:
        shape: Any = submission
        if type(submission.points) is OnePoint:
            row = submission.points.row
            shape = (*row, *map(type, row.values())) if type(row) is dict else len(row)
        parts.setdefault(shape, []).append(submission)
    return list(parts.values())


def _table(part: list[Submission]) -> PointTable:
    if isinstance(part[0].points, PointTable):
        return part[0].points
    return json_rows.table_of([s.points.row for s in part if isinstance(s.points, OnePoint)])


def _admit_or_refuse(
    part: list[Submission], table: PointTable, reading: Reading, into: Admission
) -> Batch:
    """Admit or refuse each request of a part, and return the rows to keep."""
    batch, faults, incomplete = reading
    rows = table.rows // len(part)  # of each request
    if not faults and not incomplete:
        into.admitted += [Admitted(submission, rows, None) for submission in part]
        return batch
    keep = np.ones(table.rows, bool)
    left_out: dict[int, Skipped] = {}
    for row, fault in sorted((incomplete | faults).items()):
        left_out.setdefault(row // rows, {})[row % rows] = fault
        keep[row] = False
    for i, submission in enumerate(part):
        skipped = left_out.get(i, {})
        bad = next((row for row in skipped if i * rows + row in faults), None)
        if bad is None or submission.skip_bad_rows:
            into.admitted.append(Admitted(submission, rows - len(skipped), skipped or None))
        else:
            into.refused.append((submission, refusal(bad, skipped[bad], table.line_of)))
            keep[i * rows : (i + 1) * rows] = False
    return batch.take(np.flatnonzero(keep))


def _require_means(reader: Reader, reading: Reading) -> None:
    """Note a fault in a first request if a feature has no value in it to fill its gaps from."""
    if reader.filled.any():
        rows = [row for row in range(len(reading.batch)) if row not in reading.faults]
        for column in np.flatnonzero(np.isnan(reading.batch.features[rows]).all(axis=0))[:1]:
            reason = "is missing, and the stream has no earlier value of it to fill the gap from"
            reading.faults.update(
                dict.fromkeys(rows, Fault(reader.layout.features[column], reason))
            )


def _first_values(reader: Reader, batch: Batch) -> list[float]:
    return first_values(batch.features).tolist() if reader.filled.any() else []
