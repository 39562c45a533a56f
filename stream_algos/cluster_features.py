"""Weighted summaries of points ("cells"), which are micro-clusters or k-means centres.

A cell is a weight, a mean and a variance per feature. That says the same as w, CF1 and CF2, without
their cancellation far from the origin. Fading moves neither mean nor variance, so a cell's weight
is stored as of its `stamp` and brought up to date only when needed.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_algos.kernels.codes import Codes, encode, encode_all, follow, new_codes
from stream_algos.kernels.heads import Singles, new_heads, set_head, set_heads
from stream_algos.kernels.jit import inlined, inner, lean_kernel
from stream_algos.kernels.simd import aligned_zeros
from stream_algos.serialization import require, restore
from stream_algos.validation import Floats, Ints

Records = NDArray[Any]

NEVER = 1e300
"""A time that no clock reaches. It is finite so that a stored state holds no infinity."""
LIGHTEST = 1e-100
"""Weights fade no further, so that none vanishes from a denominator."""

STATE = np.dtype(
    [
        ("count", "<i8"),  # cells in use
        ("potentials", "<i8"),  # with a given epsilon, this many cells come first and are potential
        ("seen", "<i8"),
        ("next_id", "<i8"),
        ("clock", "<f8"),  # the greatest time so far, or the number of the last point
        ("rate", "<f8"),  # halvings per unit of the clock
        ("epsilon", "<f8"),
        ("next_expiry", "<f8"),  # no cell expires before this
        ("faded_count", "<f8"),  # k-means: the fading number of points
    ]
)
CELL = np.dtype(
    [
        ("id", "<i8"),
        ("cluster", "<i8"),
        ("weight", "<f8"),
        ("unit_weight", "<f8"),  # sum(w^2) / sum(w) over its points' faded weights w
        ("stamp", "<f8"),
        ("created", "<f8"),
        ("expires", "<f8"),  # not before this
        ("radius2", "<f8"),  # this and all lengths below are scaled and squared
        ("epsilon2", "<f8"),  # epsilon when it last took a point
        ("reach2", "<f8"),  # a point this close shares its cluster
        ("arrived", "<f8"),  # DenStream: the weighted mean of the clock at its points
    ]
)
LENGTHS = ("radius2", "epsilon2", "reach2")


class CFTable(NamedTuple):
    """The arrays that kernels work on, with room for `len(cells)` cells of d features."""

    state: Records  # (1,) of STATE
    cells: Records  # (capacity,) of CELL
    centers: Floats  # (capacity, d)
    variances: Floats  # (capacity, d)
    heads: Singles  # the first features of the scaled centres
    gain: Floats  # (d,): each feature's factor in the distance
    codes: Codes  # (capacity, ...): the scaled centres, rounded


def new_table(capacity: int, d: int) -> CFTable:
    """An empty table."""
    return CFTable(
        np.zeros(1, STATE),
        np.zeros(capacity, CELL),
        aligned_zeros((capacity, d)),
        np.zeros((capacity, d)),
        new_heads(capacity, d),
        np.ones(d),
        new_codes(capacity, d),
    )


def index_centers(table: CFTable) -> None:
    """Bring what the search reads up to date, after the centres or the gain were overwritten."""
    centers = table.centers[: size(table)]
    set_heads(table.heads, centers, table.gain)
    encode_all(table.codes, centers, table.gain)


def size(table: CFTable) -> int:
    """The number of cells in use."""
    return int(table.state["count"][0])


def subset(table: CFTable, keep: Ints, capacity: int) -> CFTable:
    """A table of the given capacity with only the cells at the ascending indices `keep`."""
    new = new_table(capacity, len(table.gain))._replace(state=table.state, gain=table.gain)
    n = len(keep)
    for name in ("cells", "centers", "variances"):
        getattr(table, name).take(keep, axis=0, out=getattr(new, name)[:n], mode="clip")
    new.state["count"] = n
    new.state["potentials"] = np.searchsorted(keep, table.state["potentials"][0])
    index_centers(new)
    return new


def fading(table: CFTable) -> Floats:
    """The share of each cell's stored weight that is left now."""
    shares = np.empty(size(table))
    _fade_each(table.state, table.cells, False, shares)
    return shares


def weights_now(table: CFTable) -> Floats:
    """Each cell's weight as of the clock."""
    weights = np.empty(size(table))
    _fade_each(table.state, table.cells, True, weights)
    return weights


def squared_radii(table: CFTable) -> Floats:
    """Each cell's mean squared distance to its centre, in the scaled space."""
    return np.asarray((table.variances[: size(table)] * table.gain**2).sum(axis=1))


def fade_all(table: CFTable) -> None:
    """Bring every cell's weight up to the clock."""
    cells = table.cells[: size(table)]
    cells["unit_weight"] = np.maximum(cells["unit_weight"] * fading(table), LIGHTEST)
    cells["weight"] = weights_now(table)
    cells["stamp"] = table.state["clock"][0]


def dump_table(table: CFTable) -> dict[str, NDArray[Any]]:
    """The arrays from which `load_table` rebuilds the table."""
    n = size(table)
    return {
        "state": table.state.view(np.uint8),
        "cells": table.cells[:n].view(np.uint8),
        "centers": table.centers[:n],
        "variances": table.variances[:n],
    }


def load_table(arrays: Mapping[str, NDArray[Any]], gain: Floats, most: int) -> CFTable:
    """Rebuild a table of at most `most` cells, checking all that a kernel indexes by."""
    n, d = len(arrays["centers"]), len(gain)
    require(n <= most, "sizes")
    require(arrays["centers"].shape == (n, d), "centres")
    table = new_table(n, d)
    table.gain[:] = gain
    for name in ("state", "cells", "centers", "variances"):
        restore(arrays[name], getattr(table, name), name)
    state, cells = table.state[0], table.cells
    require(0 <= state["potentials"] <= state["count"] == n <= state["seen"] < 2**62, "counts")
    require(state["rate"] >= 0 and state["epsilon"] >= 0 and state["faded_count"] >= 0, "lengths")
    require((table.variances >= 0).all(), "spreads")
    require(all((cells[name] >= 0).all() for name in LENGTHS), "lengths")
    require((cells["weight"] > 0).all() and (cells["unit_weight"] > 0).all(), "weights")
    require((cells["stamp"] <= state["clock"]).all(), "times")
    index_centers(table)
    return table


@inlined
def decay(age: float, rate: float) -> float:
    """The share of a weight that is left at this age."""
    return 1.0 if age * rate == 0 else np.exp2(-min(age * rate, 300.0))


@lean_kernel
def _fade_each(states: Records, cells: Records, weighed: bool, out: Floats) -> None:
    state = states[0]
    for i in range(len(out)):
        left = decay(state.clock - cells[i].stamp, state.rate)
        out[i] = max(cells[i].weight * left, LIGHTEST) if weighed else left


@inlined
def advance_clock(state: Any, weights: Floats, times: Floats, row: int) -> float:
    """Advance the clock to a point, count it, and return its weight, faded if it is late."""
    time = times[row] if len(times) else float(state.seen)
    state.clock = max(state.clock, time) if state.seen else time
    state.seen += 1
    weight = weights[row] if len(weights) else 1.0
    return max(weight * decay(state.clock - time, state.rate), LIGHTEST)


@inlined
def fade(cell: Any, state: Any) -> None:
    """Bring a cell's weight up to the clock."""
    left = decay(state.clock - cell.stamp, state.rate)
    cell.weight = max(cell.weight * left, LIGHTEST)
    cell.unit_weight = max(cell.unit_weight * left, LIGHTEST)
    cell.stamp = state.clock


@inner
def start_cell(table: CFTable, i: int, x: Floats, weight: float) -> None:
    """Make cell `i` hold the one point `x`."""
    cell = table.cells[i]
    cell.weight = cell.unit_weight = weight
    cell.stamp = cell.created = cell.arrived = table.state[0].clock
    cell.radius2 = 0.0
    center, variance = table.centers[i], table.variances[i]
    for j in range(len(x)):
        center[j] = x[j]
        variance[j] = 0.0
    set_head(table.heads, i, center, table.gain)
    encode(table.codes, i, center, table.gain)


@inlined
def pool(center: Floats, variance: Floats, x: Floats, share: float, rest: float) -> None:
    """Update a mean and variances for a point with this share of the weight; rest = 1 - share."""
    for j in range(len(x)):
        step = x[j] - center[j]
        center[j] += share * step
        variance[j] = rest * (variance[j] + share * step * step)


@inlined
def add_point(table: CFTable, i: int, x: Floats, weight: float, distance2: float) -> None:
    """Add a point at this squared distance to cell `i`, whose weight is up to date."""
    cell = table.cells[i]
    total = cell.weight + weight
    share, rest = weight / total, cell.weight / total
    cell.weight = total
    cell.unit_weight = rest * cell.unit_weight + share * weight
    cell.radius2 = rest * (cell.radius2 + share * distance2)
    center = table.centers[i]
    pool(center, table.variances[i], x, share, rest)
    set_head(table.heads, i, center, table.gain)
    follow(table.codes, i, center, table.gain, share * share * distance2)


@inner
def swap_cells(table: CFTable, a: int, b: int) -> None:
    """Exchange the places of two cells."""
    words = table.cells.view(np.int64)
    width = len(words) // len(table.cells)
    for j in range(width):
        words[a * width + j], words[b * width + j] = words[b * width + j], words[a * width + j]
    for rows in (table.centers, table.variances):
        first, second = rows[a], rows[b]
        for j in range(len(first)):
            first[j], second[j] = second[j], first[j]
    for i in (a, b):
        set_head(table.heads, i, table.centers[i], table.gain)
        encode(table.codes, i, table.centers[i], table.gain)
