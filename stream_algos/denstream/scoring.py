"""Outlier scores: how far a point is from the data, against how far points usually are.

A point's raw distance is sqrt(d^2 + s^2), where d is its distance to the nearest micro-cluster and
s^2 is that micro-cluster's moving average of d^2. Two running quantiles of it calibrate the score,
so one threshold serves any unit and dimension. No refresh plays a part, so reads change no score.
"""

import math
from typing import Any

from stream_algos.cluster_features import CFTable
from stream_algos.kernels.jit import inlined, inner

OUTLIER_THRESHOLD = 0.9
"""A score above this marks an outlier. Under 1% of a clean stream gets one."""

TAIL_SHARE = 0.02
"""The share of points beyond the upper quantile, which scores 0.8."""
LEARNING_RATE = 0.05
"""How far one point moves a quantile, as a share of the distance between the two."""
MIN_LOG_SPREAD = 0.05
"""The least distance between the quantiles, in natural logarithms."""
MAX_SPACING_RATIO = 25.0
"""s^2 counts up to this many times d^2. A larger one dates from when the region was emptier."""
SPACING_RATE = 0.25
"""The weight of the latest d^2 in s^2."""


@inner
def score(table: CFTable, i: int, distance2: float, floor2: float) -> float:
    """Score a point at this squared distance from its nearest cell `i`, changing nothing."""
    if distance2 + floor2 == 0:
        return 0.0
    if i < 0 or table.state[0].median_distance == 0:
        return 1.0
    return _squash(_standardise(table, i, distance2 + floor2))


@inlined
def score_and_learn(table: CFTable, i: int, distance2: float, floor2: float) -> float:
    """Score a point, then update the quantiles and the cell's s^2."""
    if i < 0 or distance2 + floor2 == 0:
        return score(table, i, distance2, floor2)
    state, cell = table.state[0], table.cells[i]
    result = 1.0
    if state.median_distance == 0:
        state.median_distance, state.log_spread = math.sqrt(distance2 + floor2), 2.0
    else:
        z = _standardise(table, i, distance2 + floor2)
        result = _squash(z)
        _update_quantiles(state, z)
    cell.spacing2 += SPACING_RATE * (distance2 - cell.spacing2)
    return result


@inlined
def _standardise(table: CFTable, i: int, distance2: float) -> float:
    """The log of the raw distance, on a scale where the median is 0 and the upper quantile is 1."""
    state = table.state[0]
    raw = math.sqrt(distance2 + min(table.cells[i].spacing2, MAX_SPACING_RATIO * distance2))
    return float(math.log(min(max(raw / state.median_distance, 1e-300), 1e300)) / state.log_spread)


@inner
def _squash(z: float) -> float:
    """Map to (0, 1). It nears 1 slowly, so that gross outliers keep their order."""
    positive = (z + math.sqrt(z * z + 0.1)) / 2
    return positive * positive / (positive * positive + 0.26)


@inner
def _update_quantiles(state: Any, z: float) -> None:
    rate = max(LEARNING_RATE, 4 / (state.seen + 4))  # a young stream has no history to keep
    step = 1 + rate * state.log_spread / 2
    state.median_distance = max(
        state.median_distance * step if z > 0 else state.median_distance / step, 1e-200
    )
    state.log_spread = min(
        max(state.log_spread * (1 + 2 * rate * ((z > 1) - TAIL_SHARE)), MIN_LOG_SPREAD), 10.0
    )
