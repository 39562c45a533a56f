"""Outlier scores: how far a point is from the data, against how far points usually are.

A point's *strangeness* combines its distance to the nearest micro-cluster with how sparse that
micro-cluster's surroundings have been. Two running quantiles of it calibrate the score, so one
threshold serves any unit and dimension. No refresh plays a part, so reads cannot change scores.
"""

import math
from typing import Any

from stream_algos.cluster_features import CFTable
from stream_algos.kernels.jit import inlined, inner

OUTLIER_THRESHOLD = 0.9
"""A score above this marks an outlier. Under 1% of a clean stream gets one."""

RARE = 0.02
"""The share of points beyond the upper quantile, which scores 0.8."""
PACE = 0.05
"""How far one point moves a quantile, as a share of the distance between the two."""
NARROWEST = 0.05
"""The least distance between the quantiles, in natural logarithms."""
STALE = 25.0
"""A usual squared distance this many times the point's own dates from an emptier time."""
MEMORY = 0.25
"""The weight of the latest distance in a micro-cluster's usual distance."""


@inner
def score(table: CFTable, i: int, distance2: float, floor2: float) -> float:
    """Score a point at this squared distance from its nearest cell `i`, changing nothing."""
    if distance2 + floor2 == 0:
        return 0.0
    if i < 0 or table.state[0].usual == 0:
        return 1.0
    return _squash(_excess(table, i, distance2 + floor2))


@inlined
def score_and_learn(table: CFTable, i: int, distance2: float, floor2: float) -> float:
    """Score a point, then update the quantiles and the cell's usual distance."""
    if i < 0 or distance2 + floor2 == 0:
        return score(table, i, distance2, floor2)
    state, cell = table.state[0], table.cells[i]
    result = 1.0
    if state.usual == 0:
        state.usual, state.width = math.sqrt(distance2 + floor2), 2.0
    else:
        excess = _excess(table, i, distance2 + floor2)
        result = _squash(excess)
        _calibrate(state, excess)
    cell.spacing2 += MEMORY * (distance2 - cell.spacing2)
    return result


@inlined
def _excess(table: CFTable, i: int, distance2: float) -> float:
    """Log strangeness on a scale where the median is 0 and the upper quantile is 1."""
    state = table.state[0]
    strangeness = math.sqrt(distance2 + min(table.cells[i].spacing2, STALE * distance2))
    return float(math.log(min(max(strangeness / state.usual, 1e-300), 1e300)) / state.width)


@inner
def _squash(excess: float) -> float:
    """Map to (0, 1). It nears 1 slowly, so that gross outliers keep their order."""
    positive = (excess + math.sqrt(excess * excess + 0.1)) / 2
    return positive * positive / (positive * positive + 0.26)


@inner
def _calibrate(state: Any, excess: float) -> None:
    pace = max(PACE, 4 / (state.seen + 4))  # a young stream has no history to keep
    step = 1 + pace * state.width / 2
    state.usual = max(state.usual * step if excess > 0 else state.usual / step, 1e-200)
    state.width = min(max(state.width * (1 + 2 * pace * ((excess > 1) - RARE)), NARROWEST), 10.0)
