"""A factor per feature that follows the stream's spread.

The factors change only at fixed point counts, so they do not depend on batching. Values are clipped
to CLIP spreads from the mean before they count: a rare wild value moves nothing, while a real
change of scale widens the bounds within a few updates.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_algos.kernels.jit import lean_kernel
from stream_algos.params import MAX_SPAN, Scale
from stream_algos.serialization import require, restore
from stream_algos.validation import ABSENT, Floats

CLIP = 10.0
FIRST_ROWS = 32
"""These are kept as they are, since there is no spread yet to clip them by."""
PERIOD = 512
"""Updates come at each power of two up to this count, and then at each multiple of it."""
START_RATIO, STOP_RATIO = 10.0, 5.0
"""`auto` starts scaling above the first ratio of spreads, and stops below the second."""

# The rows of Scaler.moments: the estimate, then what has arrived since it was made.
_MEAN, _VARIANCE, _LOW, _HIGH, _BOUND, _SUM, _SQUARES, _LEAST, _MOST = range(9)
# The entries of Scaler.totals. _CLOCK is as of the last update; _LATEST is the greatest time yet.
_WEIGHT, _NEW_WEIGHT, _CLOCK, _ACTIVE, _LATEST = range(5)
_UNBOUNDED = 1e101


class Scaler:
    """Robust, fading moments of each feature."""

    def __init__(self, scale: Scale, d: int, seen: int = 0) -> None:
        self.scale = scale
        self.moments = np.zeros((9, d))
        self.totals = np.zeros(5)
        self.totals[_LATEST] = -MAX_SPAN
        self.first = np.zeros((FIRST_ROWS if seen < FIRST_ROWS else 0, d + 1))

    @property
    def active(self) -> bool:
        """Whether the factors are in use."""
        return self.scale != "auto" or bool(self.totals[_ACTIVE])

    @staticmethod
    def due(seen: int) -> int:
        """The first count above `seen` at which to call `update`."""
        return 1 << max(seen, 1).bit_length() if seen < PERIOD else seen + PERIOD - seen % PERIOD

    def observe(
        self, rows: Floats, weights: Floats, times: Floats, start: int, stop: int, seen: int
    ) -> None:
        """Take note of rows start..stop-1, which follow `seen` points and do not pass `due`."""
        if seen < FIRST_ROWS:
            kept = self.first[seen : seen + stop - start]
            kept[:, :-1] = rows[start:stop]
            kept[:, -1] = weights[start:stop] if len(weights) else 1
            self.totals[_LATEST] = times[start:stop].max(initial=self.totals[_LATEST])
        else:
            _accumulate(self.moments, self.totals, rows, weights, times, start, stop)

    def update(self, seen: int, timed: bool, half_life: float | None) -> Floats:
        """Fold in what was observed, and return the new factors."""
        if seen <= FIRST_ROWS:
            self._start_from(self.first[:seen])
            if seen == FIRST_ROWS:
                self.first = self.first[:0].copy()
        moments, totals = self.moments, self.totals
        clock, rate = totals[_LATEST] if timed else seen - 1, 1 / half_life if half_life else 0.0
        left = 2.0 ** -min(max(clock - totals[_CLOCK], 0) * rate, 300) if totals[_WEIGHT] else 0.0
        totals[_WEIGHT] = totals[_WEIGHT] * left + totals[_NEW_WEIGHT]
        share = totals[_NEW_WEIGHT] / totals[_WEIGHT]
        shift = moments[_SUM] / totals[_WEIGHT]
        second = (1 - share) * moments[_VARIANCE] + moments[_SQUARES] / totals[_WEIGHT]
        least, most = moments[_MEAN] + moments[_LEAST], moments[_MEAN] + moments[_MOST]
        moments[_LOW] = least + left * np.minimum(moments[_LOW] - least, 0)
        moments[_HIGH] = most + left * np.maximum(moments[_HIGH] - most, 0)
        moments[_MEAN] += shift
        moments[_VARIANCE] = np.maximum(second - shift**2, 0)
        spread = self.spread()
        moments[_BOUND] = np.where(spread > 0, CLIP * spread, _UNBOUNDED)
        moments[_SUM:] = 0
        totals[_NEW_WEIGHT], totals[_CLOCK] = 0, clock
        if self.scale == "auto" and seen >= FIRST_ROWS // 2 and spread.any():
            ratio = STOP_RATIO if self.active else START_RATIO
            totals[_ACTIVE] = spread.max() > ratio * spread[spread > 0].min()
        if self.scale == "minmax":
            spread = np.where(spread > 0, moments[_HIGH] - moments[_LOW], 0)
        if not self.active:
            return np.ones_like(spread)
        return 1 / np.where(spread > 0, np.maximum(spread, 1e-30), 1)

    def spread(self) -> Floats:
        """Each feature's standard deviation; 0 for one that varies only by rounding."""
        spread = np.sqrt(self.moments[_VARIANCE])
        return np.where(spread > 1e-14 * np.abs(self.moments[_MEAN]), spread, 0)

    def _start_from(self, kept: Floats) -> None:
        rows, weights = kept[:, :-1].copy(), np.maximum(kept[:, -1], 1e-100)
        self.moments[:] = self.totals[:_CLOCK] = 0
        self.moments[_MEAN] = np.sort(rows, axis=0)[len(rows) // 2]
        deviation = np.sort(np.abs(rows - self.moments[_MEAN]), axis=0)[(len(rows) - 1) * 9 // 10]
        self.moments[_BOUND] = np.where(deviation > 0, CLIP * deviation, _UNBOUNDED)
        _accumulate(self.moments, self.totals, rows, weights, ABSENT, 0, len(rows))

    def dump(self) -> dict[str, NDArray[Any]]:
        """The arrays that `load` takes."""
        return {"moments": self.moments, "totals": self.totals, "first": self.first}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take over a stored state."""
        for name, array in self.dump().items():
            restore(arrays[name], array, "scaling")
        require((self.moments[_VARIANCE] >= 0).all() and (self.totals[:2] >= 0).all(), "scaling")


@lean_kernel
def _accumulate(
    moments: Floats,
    totals: Floats,
    rows: Floats,
    weights: Floats,
    times: Floats,
    start: int,
    stop: int,
) -> None:
    for i in range(start, stop):
        weight = max(weights[i], 1e-100) if len(weights) else 1.0
        totals[_NEW_WEIGHT] += weight
        if len(times):
            totals[_LATEST] = max(totals[_LATEST], times[i])
        for j in range(rows.shape[1]):
            step = min(max(rows[i, j] - moments[_MEAN, j], -moments[_BOUND, j]), moments[_BOUND, j])
            moments[_SUM, j] += weight * step
            moments[_SQUARES, j] += weight * step * step
            moments[_LEAST, j] = min(moments[_LEAST, j], step)
            moments[_MOST, j] = max(moments[_MOST, j], step)
