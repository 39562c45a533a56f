"""The entries of many streams' shares of one batch, made with little work for each."""

import msgspec
import numpy as np

from service.streams.log.entries import ENTRY_BYTES, Entry, Points, points_of, type_of
from shoal.points.batch import Batch
from shoal.points.table import Floats

_PLAIN = {"text", "integer", "boolean"}  # what a whole column is of these, each part of it is


def points_by_share(batch: Batch, ends: list[int]) -> list[list[Entry]]:
    """What `points_of` gives for each run of rows, up to each of `ends`."""
    starts = [0, *ends[:-1]]
    earliest, latest = (f.reduceat(batch.time, starts).tolist() for f in (np.minimum, np.maximum))
    times, weights = (_columns(values, starts, ends) for values in (batch.time, batch.weight))
    kinds = {
        name: kind if None not in cells and (kind := type_of(cells)) in _PLAIN else None
        for name, cells in batch.attributes.items()
    }
    features, encode = batch.features, msgspec.json.encode
    shares: list[list[Entry]] = []
    for i, (start, end) in enumerate(zip(starts, ends, strict=True)):
        attributes, size = {}, (end - start) * 8 * features.shape[1] + len(times[i])
        for name, cells in batch.attributes.items():
            if kind := kinds[name] or type_of(cells[start:end]):
                attributes[name] = kind, (data := encode(cells[start:end]))
                size += len(data)
        if size > 2 * ENTRY_BYTES:
            shares.append([*points_of(batch.take(slice(start, end)))])
            continue
        columns = features[start:end].tobytes(), times[i], weights[i], attributes
        shares.append([Points(end - start, earliest[i], latest[i], *columns)])
    return shares


def _columns(values: Floats, starts: list[int], ends: list[int]) -> list[bytes]:
    data = values.tobytes()
    if data == data[:8] * len(values):
        return [data[:8]] * len(starts)
    parts = (data[8 * start : 8 * end] for start, end in zip(starts, ends, strict=True))
    return [part[:8] if part == part[:8] * (len(part) // 8) else part for part in parts]
