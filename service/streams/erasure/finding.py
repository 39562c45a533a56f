"""Searches a stream's log and pinned windows, and makes the entries that erase what is found."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.stores.base import Rewrite
from service.streams.erasure.stored import Page, scan
from service.streams.live import LiveStream
from service.streams.log import entries
from service.streams.log.entries import Aged, Erase
from service.streams.log.index import Segment
from service.streams.log.runs import runs_of, within
from service.streams.read import pins
from service.streams.read.ids import Ids, Wanted
from service.streams.read.windows import Rows, copy_of_index
from shoal.points.batch import Integers
from shoal.points.table import Floats

WITNESSES = 2_000_000
"""An erased point's values stay in the models if one of this many newest points has them too."""
_ERASE_BYTES = 4 * entries.ENTRY_BYTES  # of features in one entry, since each may cost a refresh
_READY_BYTES = 8 * entries.ENTRY_BYTES  # beyond this, entries are large and quick to read again
_REWRITE_BYTES = 200  # that each takes besides its data


class Ready(NamedTuple):
    """The log's entries without the points of `runs`, which saves reading it a second time."""

    runs: bytes
    rewrites: list[Rewrite]


class Search(NamedTuple):
    entries: list[Erase]
    points: int  # that a reader could still have been given
    ready: Ready | None


class _Found(NamedTuple):
    seq: Integers
    features: Floats
    others: NDArray[np.uint64]  # the fingerprints of the points that were passed over
    rewrites: list[Rewrite]


async def by_id(stream: LiveStream, wanted: Wanted) -> Search:
    index, ids, width, hidden = await stream.view(
        lambda s: (copy_of_index(s.facts.index), Ids(s, wanted), len(s.features), s.hidden)
    )
    rewrites, room = list[Rewrite](), _READY_BYTES

    def search(page: Page) -> _Found:
        seq, points = entries.stored_points(page.entries, page.seq)
        found = np.zeros(len(seq), bool)
        for field in ids.fields:
            found[ids.among(entries.cells_of(points, field))] = True
        features = np.frombuffer(b"".join([p.features for p in points])).reshape(len(seq), width)
        left = page.rewrites(seq[found], width) if room >= 0 and found.any() else []
        return _Found(seq[found], features[found], _fingerprints(features)[~found], left)

    seqs, features = [np.empty(0, np.int64)], [np.empty((0, width))]
    others, held = deque([np.empty(0, np.uint64)]), 0
    async for found in scan(stream, index, lambda _: True, search):
        rewrites += found.rewrites
        room -= sum(len(rewrite.data) + _REWRITE_BYTES for rewrite in found.rewrites)
        seqs.append(found.seq)
        features.append(found.features)
        others.append(found.others)
        held += len(found.others)
        while held - len(others[0]) > WITNESSES:
            held -= len(others.popleft())
    readable = [seq[seq >= index.first] for seq in seqs]
    async for rows in _pinned(stream, lambda _: True):
        rows = rows.where(await asyncio.to_thread(ids, rows.batch))
        for into in (seqs, readable):
            into.append(rows.seq)
        features.append(rows.batch.features)

    def make() -> Search:
        if not len(seq := np.unique(np.concatenate(seqs))):
            return Search([], 0, None)
        values = np.concatenate(features)
        own, shared = _fingerprints(values), np.sort(np.concatenate(others))
        values = values[shared.searchsorted(own) == shared.searchsorted(own, "right")]
        step = 1 + _ERASE_BYTES // (8 * max(width, 1))
        parts = [
            values[i : i + step].tobytes() for i in range(0, len(values) if width else 0, step)
        ]
        count = np.count_nonzero(~within(np.unique(np.concatenate(readable)), *hidden))
        erases = [Erase(runs := runs_of(seq)), *(Erase(b"", part) for part in parts)]
        return Search(erases, int(count), Ready(runs, rewrites) if room >= 0 else None)

    return await asyncio.to_thread(make)


async def by_age(stream: LiveStream, oldest: float) -> tuple[list[Erase], float]:
    """The entries for the points from before a time, and a time before which none then is."""
    index = await stream.view(lambda state: copy_of_index(state.facts.index))
    width, seen = len(stream.replica.state.features), index.segments[-1].end

    def reaches_back(segment: Segment) -> bool:
        return segment.earliest is not None and segment.earliest < oldest

    def times(page: Page) -> Rows:
        seq, points = entries.stored_points(page.entries, page.seq)
        return Rows(seq, entries.batch_of(points, width, attributes=False))

    young = [
        (s.seq, s.earliest)
        for s in index.segments
        if s.earliest is not None and not reaches_back(s)
    ]
    first = min([seen, *(seq for seq, _ in young)])
    earliest = min([math.inf, *(time for _, time in young)])
    runs, until = list[Integers](), -math.inf
    async for seq, batch in scan(stream, index, reaches_back, times):
        old = batch.time < oldest
        runs.append(seq[old])
        first = int(seq[~old & (seq >= index.first)].min(initial=first))
        earliest = float(batch.time[~old].min(initial=earliest))
        until = float(batch.time[old].max(initial=until))
    aged = Aged(seen, first, *(time if math.isfinite(time) else None for time in (earliest, until)))

    earliest = min([earliest, *(pin.earliest for pin in (await pins.list_pins(stream)).values())])
    async for seq, batch in _pinned(stream, lambda pin: pin.earliest < oldest):
        runs.append(seq[batch.time < oldest])
    if not (any(map(len, runs)) or any(map(reaches_back, index.segments))):
        return [], earliest
    seq = np.unique(np.concatenate([np.empty(0, np.int64), *runs]))
    return [Erase(runs_of(seq), aged=aged)], earliest


async def _pinned(stream: LiveStream, wanted: Callable[[pins.Pin], bool]) -> AsyncIterator[Rows]:
    for name, pin in (await pins.list_pins(stream)).items():
        with suppress(pins.PinNotFound):
            for number, span in enumerate(pin.chunks if pin.points and wanted(pin) else ()):
                yield (await pins.read_chunk(stream, name, number, span))[0]


def _fingerprints(features: Floats) -> NDArray[np.uint64]:
    """A hash of each row."""
    words = features.view(np.uint64)
    factors = np.random.default_rng(0).integers(2**64, size=features.shape[1], dtype=np.uint64)
    return np.asarray((words ^ (words >> np.uint64(32))) @ (factors | np.uint64(1)))
