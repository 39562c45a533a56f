"""Validates a group of requests together, so that what is logged can never fail in the fold."""

import asyncio
import time
from dataclasses import dataclass, field
from itertools import accumulate, repeat
from typing import Any

import msgspec
import numpy as np

from service.memory import release
from service.streams.fold.state import StreamState
from service.streams.log.entries import Entry, Start, points_of
from service.streams.log.shares import points_by_share
from service.streams.write.sizes import check_size
from shoal.errors import ShoalError
from shoal.points import json_rows
from shoal.points.batch import Batch
from shoal.points.decoding import OnePoint
from shoal.points.layout import infer_layout
from shoal.points.reading import Reader, Reading
from shoal.points.table import Fault, Floats, PointTable, refusal
from stream_algos.preprocess.filling import first_values

Skipped = dict[int, Fault]


class Accepted(msgspec.Struct, gc=False):
    """The answer to a request. `labels` has a column for each of the models' outputs.

    A fleet's has `members`, each point's stream and its seq there, in place of `seq`.
    """

    seq: int
    points: int
    labels: list[list[Any]] | None = None
    skipped: Skipped | None = None
    duplicate: bool = False
    filled: int = 0  # blank cells
    members: tuple[list[str], list[int]] | None = None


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


class Admitted(msgspec.Struct):
    submission: Submission
    points: int
    skipped: Skipped | None
    filled: int


class Admission(msgspec.Struct):
    """The entries to log, whose points belong to the `admitted` requests in that order."""

    entries: list[Entry] = []
    admitted: list[Admitted] = []
    refused: list[tuple[Submission, ShoalError]] = []
    points: int = 0
    labels: bool = False  # whether any request wants them


def admit(state: StreamState, group: list[Submission]) -> Admission:
    """Read the requests by the stream's layout. Until it has one, they must come one at a time."""
    admission, batches, now, reader = Admission(), [], time.time(), None
    known, parts = dict.fromkeys(state.facts.attributes), _parts(group)[::-1]
    while parts:
        part = parts.pop()
        try:
            table = _table(part)
            if state.facts.layout:
                reader = state.reader
            else:
                reader = Reader(state.settings, infer_layout(table, state.settings, now))
                check_size(state.settings, len(reader.layout.features))
            reading = reader.read(table, known, now, not state.facts.layout)
        except ShoalError as error:
            if len(part) == 1:
                release(error)  # this frame holds it, and it may never be raised
                admission.refused.append((part[0], error))
                continue
        else:
            if len(part) == 1:
                batches.append(batch := _admit_or_refuse(part[0], table, reading, admission))
                known |= {n: None for n, c in batch.attributes.items() if c.count(None) < len(c)}
                continue
            if _is_plain(reading, known):
                gaps = np.isnan(reading.batch.features).sum(axis=1).tolist()
                admission.admitted += map(Admitted, part, repeat(1), repeat(None), gaps)
                batches.append(reading.batch)
                continue
        parts += [[submission] for submission in reversed(part)]
    if reader and (batches := [batch for batch in batches if len(batch)]):
        batch = Batch.join(batches)
        if not state.facts.layout:
            admission.entries.append(first_start(reader, batch.features))
        admission.entries += points_of(batch)
    return admission


def admit_together(state: StreamState, groups: list[list[Submission]]) -> list[Admission | None]:
    """Read the requests of several streams that read as this one does, as few tables.

    A group gets None unless all of it is plain single points of one shape.
    """
    admissions: list[Admission | None] = [None] * len(groups)
    alike: dict[Any, list[int]] = {}
    for i, group in enumerate(groups):
        if type(group[0].points) is OnePoint and len(shapes := set(map(_shape, group))) == 1:
            alike.setdefault(shapes.pop(), []).append(i)
    known, now = dict.fromkeys(state.facts.attributes), time.time()
    for places in alike.values():
        try:
            table = _table([submission for i in places for submission in groups[i]])
            reading = state.reader.read(table, known, now)
        except ShoalError:
            continue
        if not _is_plain(reading, known):
            continue
        gaps = np.isnan(reading.batch.features).sum(axis=1).tolist()
        ends = list(accumulate(len(groups[i]) for i in places))
        for i, end, entries in zip(places, ends, points_by_share(reading.batch, ends), strict=True):
            own = map(
                Admitted, groups[i], repeat(1), repeat(None), gaps[end - len(groups[i]) : end]
            )
            admissions[i] = Admission(entries, list(own))
    return admissions


def _shape(submission: Submission) -> Any:
    """Equal for single points with the same fields and types."""
    if type(submission.points) is not OnePoint:
        return submission
    row = submission.points.row
    return (*row, *map(type, row.values())) if type(row) is dict else len(row)


def _parts(group: list[Submission]) -> list[list[Submission]]:
    """The requests that can be read as one table: single points with the same fields and types."""
    parts: dict[Any, list[Submission]] = {}
    for submission in group:
        parts.setdefault(_shape(submission), []).append(submission)
    return list(parts.values())


def _table(part: list[Submission]) -> PointTable:
    if isinstance(part[0].points, PointTable):
        return part[0].points
    return json_rows.table_of([s.points.row for s in part if isinstance(s.points, OnePoint)])


def _is_plain(reading: Reading, known: dict[str, None]) -> bool:
    """Whether every row is good, and would have been read the same had it come alone."""
    is_new = not known.keys() >= reading.batch.attributes.keys()
    return not (reading.faults or reading.incomplete or reading.voted or is_new)


def _admit_or_refuse(
    submission: Submission, table: PointTable, reading: Reading, into: Admission
) -> Batch:
    """Admit or refuse a request, and return the rows to keep."""
    batch, faults, incomplete, _ = reading
    if faults and not submission.skip_bad_rows:
        into.refused.append((submission, refusal(min(faults), faults[min(faults)], table.line_of)))
        return batch.take(slice(0))
    if skipped := dict(sorted((incomplete | faults).items())):
        batch = batch.take(np.delete(np.arange(table.rows), list(skipped)))
    filled = int(np.count_nonzero(np.isnan(batch.features)))
    into.admitted.append(Admitted(submission, len(batch), skipped or None, filled))
    return batch


def first_start(reader: Reader, features: Floats) -> Start:
    """The entry that comes before a stream's first points."""
    means = first_values(features).tolist() if reader.filled.any() else []
    return Start(reader.layout, means, reader.layout.digest)


def start_of(fleet: StreamState) -> Start | None:
    """That entry again, from a fleet's state, whose models have learnt nothing since."""
    if (layout := fleet.facts.layout) is None:
        return None
    means = []
    if fleet.models and fleet.reader.filled.any():
        means = fleet.models.preprocessor.fill(np.full((1, len(layout.features)), np.nan))[
            0
        ].tolist()
    return Start(layout, means, fleet.facts.digest)
