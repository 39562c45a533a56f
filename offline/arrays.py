"""Array types, and the operations on label arrays that every part of the library needs."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

NOISE = -1


def factorize(values: Sequence[Hashable]) -> tuple[Ints, list[Any]]:
    """Number the distinct values from 0 as they first appear; return the codes and the values."""
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(codes.__getitem__, values), np.int64, len(values)), list(codes)


def first_appearance(labels: Ints, count: int) -> Ints:
    """The labels 0 to `count` - 1 in the order in which they first occur, absent ones last."""
    first = np.full(count + 1, len(labels))  # noise lands in the extra slot
    np.minimum.at(first, labels, np.arange(len(labels)))
    return np.argsort(first[:count], kind="stable")


def renumber(labels: Ints) -> Ints:
    """Number the clusters from 0 as they first appear. Noise stays noise."""
    order = first_appearance(labels, int(labels.max()) + 1)
    return np.append(np.argsort(order), NOISE)[labels]


def by_label(labels: Ints) -> Ints:
    """The rows by rising label, and within a label by rising row."""
    narrow = labels.max(initial=0) < 2**15  # numpy sorts 16-bit keys in linear time
    return np.argsort(labels.astype(np.int16) if narrow else labels, kind="stable")


def members(labels: Ints, count: int) -> list[Ints]:
    """The rows of each of `count` clusters, in ascending order."""
    return np.split(by_label(labels), np.bincount(labels + 1, minlength=count + 1).cumsum())[1:-1]


def chunks(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `count` items."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def generator(seed: int) -> np.random.Generator:
    """Random numbers unlike those of `default_rng(seed)`, which may have made the data."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0x5404A1,)))


def sample_rows(count: int, size: int, seed: int) -> Ints:
    """`size` distinct row numbers in ascending order, or all of them if there are no more."""
    if count <= size:
        return np.arange(count)
    return np.sort(generator(seed).choice(count, size, replace=False))


def json_ready(value: Any) -> Any:
    """`value` with None for NaN and infinity, and Python's scalars for numpy's."""
    if isinstance(value, dict):
        return {name: json_ready(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "f" and not (finite := np.isfinite(value)).all():
            return np.where(finite, value.astype(object), np.array(None)).tolist()
        return value.tolist() if value.dtype.kind == "O" else value
    if isinstance(value, float):
        return float(value) if -np.inf < value < np.inf else None
    return value.item() if isinstance(value, np.generic) else value
