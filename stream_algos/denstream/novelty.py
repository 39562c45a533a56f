"""The score of a text that is unlike all before it, the most recent included.

The established past cannot show that in a stream which is mostly bursts of new things, as logs are:
there it is usual to be far from the past. The distance to the nearest micro-cluster can. With both
spread out, the odds of the score are 9 (distance / (NOVEL * epsilon))^4.
"""

from typing import Any

from stream_algos.denstream.scoring import THRESHOLD_ODDS, spread_out
from stream_algos.kernels.jit import inlined

NOVEL = 1.6
"""A point this many times as far from all as the automatic epsilon is an outlier."""
LEAST_EPSILON = 0.3
"""Where most points are near copies, a slightly looser copy is still nothing new."""
SETTLED = 40
"""Epsilon starts low, and has risen by the time that there have been this many micro-clusters."""


@inlined
def novelty(state: Any, distance2: float) -> float:
    """The score at this squared chord from the nearest micro-cluster, in a table of this state."""
    if state.next_id < SETTLED:
        return 0.0
    usual = NOVEL * spread_out(max(state.epsilon, LEAST_EPSILON) ** 2)
    odds = THRESHOLD_ODDS * (spread_out(min(distance2, 4.0)) / usual) ** 4
    return float(odds / (1 + odds))
