"""The outlier score: how far a point is from the established past, against how far is usual.

With r the point's offset from the nearest centre of the past, and m a moving average of r,

    strangeness = (mean over features of (r^2 + LASTING * min(|r|, |m|)^2) / unit^2) ^ (1/4)

where the second term counts only if r and m have the same sign. So a small offset stands out once
it lasts, and a point that does not share it is not blamed. A feature's unit^2 follows its usual
r^2 + WANDER * m^2, so one that is always drifting must go further to count. On a sphere there is
one offset, the distance, and no m. `baseline.py` keeps the past and calibrates the score.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_algos.cluster_features import Records
from stream_algos.kernels.codes import Codes
from stream_algos.kernels.heads import Singles
from stream_algos.kernels.jit import inlined, point_kernel
from stream_algos.kernels.order import keyed, place_of
from stream_algos.kernels.search import NOT_AHEAD, nearest_in_turn
from stream_algos.validation import Floats

OUTLIER_THRESHOLD = 0.9
"""A score above this marks an outlier: twice as far from the median as the 95th percentile is."""
THRESHOLD_ODDS = 9.0

SMOOTHING = 0.1
"""The weight of the latest offset in m."""
LASTING, WANDER = 10.0, 40.0
CLIP = 2.0
"""An offset moves m as if it were at most this many units."""
SLEW = 3.0
"""ln(unit^2) changes by at most this much in the time by which the past lags."""
ODD, OPENS, HIGHEST = 5, 25, 50
"""The alarm rises by ODD at an outlier, up to HIGHEST, and falls by 1 at any other point. A run
lasts until it is back at 0, and is an incident once it has reached OPENS."""
REASONS = 3
"""A finding names this many features."""

EUCLIDEAN, COSINE, HAVERSINE = range(3)
UNIT2, FLOOR2, MEAN_OFFSET = range(3)  # the rows of Past.features

STATE = np.dtype(
    [
        ("metric", "<i8"),
        ("warm_up", "<i8"),  # points that score 0
        ("epsilon2", "<f8"),  # a given epsilon, squared: offsets well below it are all alike
        ("seen", "<i8"),
        ("established", "<i8"),  # the past covers this many points
        ("earliest", "<i8"),  # the next copy is made at a count from this up to `latest`,
        ("latest", "<i8"),
        ("due", "<f8"),  # before the first point at this time
        ("median", "<f8"),  # of the strangeness
        ("spread", "<f8"),  # its 95th percentile less its median; 0 until that is known
        ("sampled", "<i8"),  # values put in the sample so far
        ("alarm", "<i8"),
        ("run", "<i8"),  # the number of the first point of the run, while the alarm is above 0
        ("incident", "<i8"),  # 1 if that run is an incident
    ]
)
FINDING = np.dtype(
    [
        ("seq", "<i8"),
        ("score", "<f8"),
        ("run", "<i8"),  # as in STATE after this point, or -1
        ("incident", "<i8"),
        ("feature", "<i8", REASONS),  # most telling first; under haversine, x, y and z
        ("term", "<f8", REASONS),  # its term of the strangeness, or 0 if the place is unused
        ("value", "<f8", REASONS),
        ("expected", "<f8", REASONS),
    ]
)
NO_FINDINGS: Records = np.zeros(0, FINDING)


class Past(NamedTuple):
    """The arrays that the kernels work on."""

    state: Records  # (1,) of STATE
    centers: Floats  # (k, d)
    heads: Singles
    gain: Floats  # (d,): for the search alone
    codes: Codes  # (k, ...)
    features: Floats  # (3, d), or (3, 1) on a sphere
    sample: Floats  # a ring of recent values of the strangeness
    scratch: Floats  # for the thread that learns


@point_kernel
def score_and_learn(
    past: Past, rows: Floats, times: Floats, start: int, scores: Floats, findings: Records
) -> int:
    """Score rows from `start` until a copy is due, and return the first row not scored.

    `findings` is empty, or has a zeroed record for each row.
    """
    state, count, ahead = past.state[0], len(past.centers), NOT_AHEAD
    for row in range(start, len(rows)):
        late = len(times) > 0 and times[row] >= state.due
        if state.seen >= (state.earliest if late else state.latest):
            return row
        x = rows[row]
        i, distance2, ahead = nearest_in_turn(past, rows, row, 0, count, past.scratch, ahead)
        distance, strangeness = _measure(past, x, i, distance2)
        scores[row] = score = _calibrated(state, strangeness)
        _sound_alarm(state, score > OUTLIER_THRESHOLD)
        if len(findings):
            _explain(past, x, i, score, findings[row])
        state.seen += 1
        if i >= 0:
            _follow_units(past, x, i, distance)
            _take_sample(past, strangeness)
    return len(rows)


@point_kernel
def score_only(past: Past, rows: Floats, scores: Floats, scratch: Floats) -> None:
    """Score each row as if it came next, changing nothing."""
    count, ahead = len(past.centers), NOT_AHEAD
    for row in range(len(rows)):
        i, distance2, ahead = nearest_in_turn(past, rows, row, 0, count, scratch, ahead)
        scores[row] = _calibrated(past.state[0], _measure(past, rows[row], i, distance2)[1])


@inlined
def _measure(past: Past, x: Floats, i: int, distance2: float) -> tuple[float, float]:
    """Given the nearest centre: the distance to it if on a sphere, and the strangeness."""
    state, features = past.state[0], past.features
    if i < 0:
        return 0.0, 0.0
    distance = total = 0.0
    if state.metric == EUCLIDEAN:
        for j in range(len(x)):
            total += _term(past, j, x[j] - past.centers[i, j])
    else:
        distance = spread_out(distance2) if state.metric == COSINE else math.sqrt(distance2)
        total = _term(past, 0, distance)
    return distance, math.sqrt(math.sqrt(min(total, 1e300) / features.shape[1]))


@inlined
def spread_out(chord2: float) -> float:
    """The chord over the cosine. Those between unrelated texts otherwise bunch up below sqrt(2)."""
    return math.sqrt(chord2) / max(1 - chord2 / 2, 0.01)


@inlined
def _term(past: Past, j: int, offset: float) -> float:
    features, epsilon2 = past.features, past.state[0].epsilon2
    mean = features[MEAN_OFFSET, j]
    shared = max(min(offset, mean), min(max(offset, mean), 0.0))  # the median of these and 0
    unit2 = features[UNIT2, j] + features[FLOOR2, j] + epsilon2
    return float((offset * offset + LASTING * shared * shared + epsilon2) / unit2)


@inlined
def _calibrated(state: Any, strangeness: float) -> float:
    """Map to [0, 1]. It nears 1 slowly, so that gross outliers keep their order."""
    if state.seen < state.warm_up or state.spread == 0:
        return 0.0
    z = (strangeness - state.median) / state.spread
    odds = THRESHOLD_ODDS * ((z + math.sqrt(z * z + 0.1)) / (2 + math.sqrt(4.1))) ** 2  # at z = 2
    return float(odds / (1 + odds))


@inlined
def _sound_alarm(state: Any, odd: bool) -> None:
    if state.alarm == 0:
        state.run = state.seen
    state.alarm = min(state.alarm + ODD, HIGHEST) if odd else max(state.alarm - 1, 0)
    state.incident = state.alarm >= (1 if state.incident else OPENS)


@inlined
def _follow_units(past: Past, x: Floats, i: int, distance: float) -> None:
    """Units change so slowly that they follow a drift, and not a step."""
    state, features = past.state[0], past.features
    rate = SLEW / max(state.seen - state.established, 5)
    for j in range(features.shape[1]):
        unit2 = features[UNIT2, j] + features[FLOOR2, j]
        offset, mean = distance, features[MEAN_OFFSET, j]
        if state.metric == EUCLIDEAN:
            offset, limit = x[j] - past.centers[i, j], CLIP * math.sqrt(unit2)
            mean += SMOOTHING * (min(max(offset, -limit), limit) - mean)
            features[MEAN_OFFSET, j] = mean if abs(mean) > 1e-100 else 0.0  # subnormals are slow
        usual2 = offset * offset + WANDER * mean * mean
        step = rate * unit2 * ((usual2 - unit2) / (usual2 + unit2))
        features[UNIT2, j] = max(features[UNIT2, j] + step, 0.0)


@inlined
def _take_sample(past: Past, strangeness: float) -> None:
    """Keep enough points to span the lag, but none of an incident that is not yet in the past."""
    state, size = past.state[0], len(past.sample)
    if state.incident and state.run >= state.established:
        return
    chance = state.seen * 40503 % 65536  # steps by the golden ratio, so it follows no cycle
    if chance * (state.seen - state.established) < size * 65536:
        past.sample[state.sampled % size] = strangeness
        state.sampled += 1


@inlined
def _explain(past: Past, x: Floats, i: int, score: float, finding: Any) -> None:
    state = past.state[0]
    finding.seq, finding.score, finding.incident = state.seen, score, state.incident
    finding.run = state.run if state.alarm else -1
    if i < 0 or state.metric == COSINE:
        return
    first = second = third = 0
    for j in range(len(x)):
        key = keyed(_told(past, x, i, j), j)
        third = max(third, min(second, key))
        first, second = max(first, key), max(second, min(first, key))
    for place, key in enumerate((first, second, third)):
        term = _told(past, x, i, place_of(key)) if key else 0.0
        j = place_of(key) if term else 0
        finding.term[place], finding.feature[place] = term, j
        finding.value[place], finding.expected[place] = x[j], past.centers[i, j]


@inlined
def _told(past: Past, x: Floats, i: int, j: int) -> float:
    """How much feature `j` says of the offset from centre `i`."""
    if past.state[0].metric != EUCLIDEAN:
        return 1.0
    return min(_term(past, j, x[j] - past.centers[i, j]), 1e300)
