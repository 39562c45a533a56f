"""DenStream's per-point step: expire, then join a micro-cluster or start one."""

import math
from typing import Any

import numpy as np

from stream_algos.cluster_features import (
    LIGHTEST,
    NEVER,
    CFTable,
    Records,
    add_point,
    advance_clock,
    decay,
    fade,
    size,
    start_cell,
    swap_cells,
)
from stream_algos.denstream.novelty import novelty
from stream_algos.kernels.jit import inlined, inner, point_kernel
from stream_algos.kernels.search import NOT_AHEAD, nearest_in_turn
from stream_algos.validation import Floats, Ints

RULES = np.dtype(
    [
        ("automatic", "?"),  # epsilon follows the data
        ("halving", "?"),
        ("novelty", "?"),  # a point's score is at least its novelty
        ("budget", "<i8"),
        ("promotion", "<f8"),  # beta * mu
        ("t_max", "<f8"),
        ("max_radius2", "<f8"),  # under an automatic epsilon, no point joins from further
    ],
    align=True,
)

EPSILON_TAIL = 0.07
"""Automatic epsilon is the distance to the nearest centre that this share of points exceeds."""
EPSILON_STEP = 0.1
"""The share by which one point can move it. Steps multiply, so it follows any change of unit."""
EARLY_EPSILON_SHARE = 0.15
"""While the budget has room to spare, points join only within this share of epsilon."""
MAX_DISTANCE2_RATIO = 12.0
"""An established micro-cluster takes no point beyond this many times its squared radius."""
FIRST_POINTS = 8
"""Until there are this many micro-clusters, epsilon is the least distance seen."""


@point_kernel
def absorb(
    table: CFTable,
    rules: Records,
    rows: Floats,
    weights: Floats,
    times: Floats,
    start: int,
    stop: int,
    until: float,
    scores: Floats,
    scratch: Floats,
) -> int:
    """Learn rows from `start`, and return the first row not learnt.

    Stops early when the table is full, or before a point whose time is at least `until`.
    """
    state, rule, ahead = table.state[0], rules[0], NOT_AHEAD
    for row in range(start, stop):
        if state.count == len(table.cells) or (len(times) and times[row] >= until):
            return row
        x = rows[row]
        weight = advance_clock(state, weights, times, row)
        if state.clock > state.next_expiry and not rule.halving:
            _expire(table, rule)
        i, distance2, ahead = nearest_in_turn(table, rows, row, 0, state.potentials, scratch, ahead)
        closest, least2 = i, distance2
        joins = i >= 0 and _fits(table.cells[i], state, weight, distance2)
        if not joins:
            low, high = state.potentials, state.count
            i, distance2, ahead = nearest_in_turn(table, rows, row, low, high, scratch, ahead)
            if distance2 < least2:
                closest, least2 = i, distance2
            if i >= 0 and rule.novelty:
                scores[row] = max(scores[row], novelty(state, distance2))
            if i >= 0 and rule.automatic:
                joins = _track_epsilon(state, rule, distance2) and not _too_far(
                    table.cells[i], distance2
                )
            elif i >= 0 and rule.halving:
                joins = table.cells[i].weight + weight >= rule.promotion
            elif i >= 0:
                joins = _fits(table.cells[i], state, weight, distance2)
        if joins:
            fade(table.cells[i], state)
            repeats = table.cells[i].unit_weight + weight
            add_point(table, i, x, weight, distance2)
            cell = table.cells[i]
            cell.arrived += weight / cell.weight * (state.clock - cell.arrived)
            if distance2 == 0:  # a copy adds weight, but not to the effective sample size
                cell.unit_weight = min(repeats, cell.weight)
        else:
            i = _start(table, x, weight, closest, least2)
        _promote_and_set_expiry(table, rule, i, joins or not rule.halving)
    return stop


def restart_expiry(table: CFTable, rules: Records, old_t_max: float) -> None:
    """Follow a new half-life: potential cells are looked at again, and others move with t_max."""
    state, cells = table.state, table.cells[: size(table)]
    last_point = cells["created"]
    if rules["automatic"][0]:
        last_point = np.clip(cells["expires"] - old_t_max, last_point, state["clock"][0])
    cells["expires"] = last_point + rules["t_max"][0]
    cells["expires"][: state["potentials"][0]] = state["next_expiry"] = -NEVER


@point_kernel
def label(table: CFTable, rows: Floats, labels: Ints, scores: Floats, scratch: Floats) -> None:
    """Give each row the cluster of the nearest micro-cluster, if it is within that one's reach.

    If there are `scores`, raise each to the row's novelty.
    """
    state, ahead = table.state[0], NOT_AHEAD
    for row in range(len(rows)):
        labels[row], least2 = -1, np.inf
        for low, high in ((0, state.potentials), (state.potentials, state.count)):
            i, distance2, ahead = nearest_in_turn(table, rows, row, low, high, scratch, ahead)
            if distance2 < least2:
                least2, cell = distance2, table.cells[i]
                if cell.cluster >= 0 and distance2 <= cell.reach2:
                    labels[row] = cell.cluster
                    break
        if len(scores) and state.count:
            scores[row] = max(scores[row], novelty(state, least2))


@inner
def _fits(cell: Any, state: Any, weight: float, distance2: float) -> bool:
    """Whether the cell's radius with the point would be at most epsilon."""
    held = cell.weight * decay(state.clock - cell.stamp, state.rate)
    total = held + weight
    return bool(held / total * (cell.radius2 + weight / total * distance2) <= state.epsilon**2)


@inner
def _track_epsilon(state: Any, rule: Any, distance2: float) -> bool:
    """Move the automatic epsilon, and say whether a point at this distance joins."""
    if distance2 == 0:
        return True
    distance = math.sqrt(distance2)
    if state.epsilon == 0 or state.next_id < FIRST_POINTS:
        state.epsilon = min(state.epsilon, distance) if state.epsilon else distance
        return False
    crowded = state.next_id >= rule.budget and 3 * state.count >= 2 * rule.budget
    limit = state.epsilon * (1.0 if crowded else EARLY_EPSILON_SHARE)
    state.epsilon *= 1 + EPSILON_STEP * ((distance > state.epsilon) - EPSILON_TAIL)
    return bool(distance <= limit and distance2 <= rule.max_radius2)


@inner
def _too_far(cell: Any, distance2: float) -> bool:
    """Whether a point is far outside a cell, as when a flood of noise has raised epsilon."""
    return bool(
        cell.weight > FIRST_POINTS * cell.unit_weight
        and distance2 > MAX_DISTANCE2_RATIO * cell.radius2 > 0
    )


@inner
def _start(table: CFTable, x: Floats, weight: float, closest: int, distance2: float) -> int:
    """Add a micro-cluster, in its neighbour's cluster if within reach of it."""
    state = table.state[0]
    i = state.count
    start_cell(table, i, x, weight)
    cell = table.cells[i]
    cell.id, cell.cluster, cell.reach2 = state.next_id, -1, 0.0
    if closest >= 0:
        neighbour = table.cells[closest]
        if distance2 <= neighbour.reach2:
            cell.cluster, cell.reach2 = neighbour.cluster, neighbour.reach2
    state.count += 1
    state.next_id += 1
    return int(i)


@inlined
def _promote_and_set_expiry(table: CFTable, rule: Any, i: int, promotable: bool) -> None:
    """Promote the micro-cluster that took the point if it is due, and set when it expires."""
    state, cell = table.state[0], table.cells[i]
    cell.epsilon2 = state.epsilon**2
    if rule.automatic:
        cell.expires = state.clock + rule.t_max
    elif i >= state.potentials and cell.weight >= rule.promotion and promotable:
        cell.expires = NEVER if rule.halving else _faded_at(cell, state, rule)
        swap_cells(table, i, state.potentials)
        i = state.potentials
        state.potentials += 1
    elif i >= state.potentials:
        cell.expires = cell.created + rule.t_max
    state.next_expiry = min(state.next_expiry, table.cells[i].expires)
    if rule.halving:
        for other in range(state.count):
            if other != i:
                table.cells[other].weight = max(table.cells[other].weight / 2, LIGHTEST)
        _expire(table, rule)


@inner
def _faded_at(cell: Any, state: Any, rule: Any) -> float:
    """When the cell's weight falls to beta * mu, if it takes no more points."""
    if state.rate == 0:
        return NEVER if cell.weight >= rule.promotion else -NEVER
    return float(cell.stamp + math.log2(cell.weight / rule.promotion) / state.rate)


@inner
def _expire(table: CFTable, rule: Any) -> None:
    """Delete the micro-clusters whose time has passed."""
    state = table.state[0]
    soonest = NEVER
    for i in range(state.count - 1, -1, -1):
        cell = table.cells[i]
        if cell.expires < state.clock and (rule.automatic or i < state.potentials):
            cell.expires = NEVER if rule.halving else _faded_at(cell, state, rule)
        if cell.expires >= state.clock:
            soonest = min(soonest, cell.expires)
            continue
        last = i
        if i < state.potentials:
            state.potentials -= 1
            last = state.potentials
            swap_cells(table, i, last)
        state.count -= 1
        swap_cells(table, last, state.count)
    state.next_expiry = soonest
