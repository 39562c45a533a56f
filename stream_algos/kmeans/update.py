"""The per-point steps of online k-means: find the nearest centre, and move it."""

import numpy as np

from stream_algos.cluster_features import (
    LIGHTEST,
    CFTable,
    add_point,
    advance_clock,
    decay,
    fade,
    start_cell,
)
from stream_algos.kernels.jit import lean_kernel, point_kernel
from stream_algos.kernels.random import uniform
from stream_algos.kernels.search import NOT_AHEAD, nearest_in_turn, new_scratch
from stream_algos.validation import Floats, Ints

FADED = 0.01
"""A centre has faded away when it weighs this share of the arriving point, or less."""


def nearest_centers(table: CFTable, rows: Floats, by_id: bool) -> tuple[Ints, Floats]:
    """Each row's nearest centre, by id or by place in the table, and its squared distance."""
    labels, distances2 = np.empty(len(rows), np.int64), np.empty(len(rows))
    _find_centers(table, rows, by_id, labels, distances2, new_scratch(table))
    return labels, distances2


@point_kernel
def _find_centers(
    table: CFTable, rows: Floats, by_id: bool, labels: Ints, distances2: Floats, scratch: Floats
) -> None:
    count, ahead = table.state[0].count, NOT_AHEAD
    for row in range(len(rows)):
        i, distances2[row], ahead = nearest_in_turn(table, rows, row, 0, count, scratch, ahead)
        labels[row] = table.cells[i].id if by_id and i >= 0 else i


@lean_kernel
def fade_sample(table: CFTable, sample: Floats, weights: Floats) -> None:
    """Fill in each sampled point's weight as of the clock."""
    state = table.state[0]
    for i, row in enumerate(sample):
        weights[i] = max(row[-2] * decay(state.clock - row[-1], state.rate), LIGHTEST)


@point_kernel
def mean_radius2(table: CFTable) -> float:
    """The centres' squared radii, averaged by their weights as of the clock."""
    state, total, mass = table.state[0], 0.0, 0.0
    for cell in table.cells[: state.count]:
        weight = max(cell.weight * decay(state.clock - cell.stamp, state.rate), LIGHTEST)
        total, mass = total + weight * cell.radius2, mass + weight
    return total / mass


@point_kernel
def move_centers(
    table: CFTable,
    sample: Floats,
    unsampled: int,
    rows: Floats,
    weights: Floats,
    times: Floats,
    start: int,
    stop: int,
    scratch: Floats,
) -> None:
    """Learn rows start..stop-1, and keep `sample` a reservoir sample of the unfaded points."""
    state, k, ahead = table.state[0], len(table.cells), NOT_AHEAD
    for row in range(start, stop):
        x, number, before = rows[row], state.seen, state.clock
        weight = advance_clock(state, weights, times, row)
        state.faded_count = 1 + state.faded_count * decay(abs(state.clock - before), state.rate)
        slot = number - unsampled
        if slot >= len(sample) > 0:
            slot = int(min(uniform(number) * max(state.faded_count, len(sample)), len(sample)))
        if slot < len(sample):
            for j in range(len(x)):
                sample[slot, j] = x[j]
            sample[slot, len(x)], sample[slot, len(x) + 1] = weight, state.clock
        i, distance2, ahead = nearest_in_turn(table, rows, row, 0, state.count, scratch, ahead)
        if state.count < k and distance2 > 0:
            state.count += 1
            start_cell(table, state.count - 1, x, weight)
            table.cells[state.count - 1].id = state.next_id
            state.next_id += 1
            continue
        if state.rate > 0 and distance2 > 0:  # one centre is looked at for each point
            idle = table.cells[number % k]
            fade(idle, state)
            if idle.weight <= FADED * weight and number % k != i:
                start_cell(table, number % k, x, weight)
                continue
        fade(table.cells[i], state)
        add_point(table, i, x, weight, distance2)
