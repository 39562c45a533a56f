"""A factor per feature that follows the stream's spread.

The factors change only at fixed point counts, so they do not depend on batching. Wild values, such
as a sensor's -999, are left out of the spread. A fading random sample of the rows says which are
wild, so a real change of scale is followed once it is a fifth of the stream's weight.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_algos.erased import Erased
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.random import uniform
from stream_algos.params import MAX_SPAN, Scale
from stream_algos.serialization import require, restore
from stream_algos.validation import ABSENT, Floats

WILD, USUAL = 10.0, 0.8
"""A value is wild beyond WILD times the deviation from the median that a share USUAL is within."""
SAMPLE_ROWS = 128
"""Until the sample is full it holds every row, and each update starts afresh from it."""
FIRST_DECISION = 16
"""`auto` scales nothing before it has seen this many rows."""
PERIOD = 512
"""Updates come at each power of two up to this count, and then at each multiple of it."""
START_RATIO, STOP_RATIO = 10.0, 5.0
"""`auto` starts scaling above the first ratio of spreads, and stops below the second."""

# The rows of Scaler.moments: the estimate, then what has arrived since it was made.
_MEAN, _VARIANCE, _LOW, _HIGH, _FLOOR, _CEILING, _SUM, _SQUARES, _LEAST, _MOST = range(10)
# The entries of Scaler.totals. _CLOCK is as of the last update; _LATEST is the greatest time yet.
_WEIGHT, _NEW_WEIGHT, _CLOCK, _ACTIVE, _LATEST = range(5)
_UNBOUNDED = 1e101


class Scaler:
    """Robust, fading moments of each feature."""

    def __init__(self, scale: Scale, d: int) -> None:
        self.scale = scale
        self.moments = np.zeros((10, d))
        self.totals = np.zeros(5)
        self.totals[_LATEST] = -MAX_SPAN
        self.sample = np.zeros((SAMPLE_ROWS, d + 1))  # a row is a point and its weight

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
        if seen < SAMPLE_ROWS:
            kept = self.sample[seen : seen + stop - start]
            kept[:, :-1] = rows[start:stop]
            kept[:, -1] = weights[start:stop] if len(weights) else 1
            self.totals[_LATEST] = times[start:stop].max(initial=self.totals[_LATEST])
        else:
            _accumulate(
                self.moments, self.totals, self.sample, rows, weights, times, start, stop, seen
            )

    def update(self, seen: int, timed: bool, half_life: float | None) -> Floats:
        """Fold in what was observed, and return the new factors."""
        median = self._set_bounds(self.sample[:seen, :-1])
        if seen <= SAMPLE_ROWS:
            self._start_from(self.sample[:seen], median)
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
        moments[_SUM:] = 0
        totals[_NEW_WEIGHT], totals[_CLOCK] = 0, clock
        if self.scale == "auto" and seen >= FIRST_DECISION and spread.any():
            ratio = STOP_RATIO if self.active else START_RATIO
            totals[_ACTIVE] = spread.max() > ratio * spread[spread > 0].min()
        if self.scale == "minmax":
            spread = np.where(spread > 0, moments[_HIGH] - moments[_LOW], 0)
        if not self.active:
            return np.ones_like(spread)
        return 1 / np.where(spread > 0, np.maximum(spread, 1e-30), 1)

    def erase(self, erased: Erased, seen: int) -> None:
        """Put other rows in these points' places in the sample, and in the extremes they set."""
        sample, moments = self.sample[:seen], self.moments
        gone = erased.among(sample[:, :-1])
        others = sample[~gone] if not gone.all() else np.zeros_like(sample[:1])
        sample[gone] = others[np.arange(gone.sum()) % len(others)]
        others, mean = others[:, :-1], moments[_MEAN].copy()
        held = [mean, *moments[[_LOW, _HIGH]], *(mean + moments[[_LEAST, _MOST]])]
        found = erased.has_each(np.array(held))
        instead = np.array([others.mean(axis=0), others.min(axis=0), others.max(axis=0)])
        moments[[_MEAN, _LOW, _HIGH]] = np.where(found[:3], instead, held[:3])
        moments[[_LEAST, _MOST]] = np.where(found[3:], 0.0, moments[[_LEAST, _MOST]])

    def spread(self) -> Floats:
        """Each feature's standard deviation; 0 for one that varies only by rounding."""
        spread = np.sqrt(self.moments[_VARIANCE])
        return np.where(spread > 1e-14 * np.abs(self.moments[_MEAN]), spread, 0)

    def _set_bounds(self, rows: Floats) -> Floats:
        """Set the range of values that are not wild, and return the medians.

        Values at the median are not counted, or all else in a column of mostly zeros would be wild.
        """
        median: Floats = np.sort(rows, axis=0)[len(rows) // 2]
        deviations = np.sort(np.abs(rows - median), axis=0)
        differing = np.count_nonzero(deviations, axis=0)
        rank = len(rows) - 1 - np.ceil((1 - USUAL) * np.maximum(differing - 1, 0)).astype(int)
        reach = np.where(differing, WILD * deviations[rank, np.arange(len(median))], _UNBOUNDED)
        self.moments[_FLOOR], self.moments[_CEILING] = median - reach, median + reach
        return median

    def _start_from(self, kept: Floats, median: Floats) -> None:
        rows, weights = kept[:, :-1].copy(), np.maximum(kept[:, -1], 1e-100)
        self.moments[:_FLOOR] = self.totals[:_CLOCK] = 0
        self.moments[_MEAN] = median
        _accumulate(self.moments, self.totals, kept[:0], rows, weights, ABSENT, 0, len(rows), 0)

    def dump(self) -> dict[str, NDArray[Any]]:
        """The arrays that `load` takes."""
        return {"moments": self.moments, "totals": self.totals, "scaling_sample": self.sample}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take over a stored state."""
        for name, array in self.dump().items():
            restore(arrays[name], array, "scaling")
        require((self.moments[_VARIANCE] >= 0).all() and (self.totals[:2] >= 0).all(), "scaling")


@lean_kernel
def _accumulate(
    moments: Floats,
    totals: Floats,
    sample: Floats,
    rows: Floats,
    weights: Floats,
    times: Floats,
    start: int,
    stop: int,
    seen: int,
) -> None:
    for i in range(start, stop):
        weight = max(weights[i], 1e-100) if len(weights) else 1.0
        totals[_NEW_WEIGHT] += weight
        if len(times):
            totals[_LATEST] = max(totals[_LATEST], times[i])
        number, held = seen + i - start, totals[_WEIGHT] + totals[_NEW_WEIGHT]
        if uniform(number) * held < len(sample) * weight:
            place = int(uniform(-number) * len(sample))
            for j in range(rows.shape[1]):
                sample[place, j] = rows[i, j]
        for j in range(rows.shape[1]):
            usual = moments[_FLOOR, j] <= rows[i, j] <= moments[_CEILING, j]
            step = rows[i, j] - moments[_MEAN, j] if usual else 0.0
            moments[_SUM, j] += weight * step
            moments[_SQUARES, j] += weight * step * step
            moments[_LEAST, j] = min(moments[_LEAST, j], step)
            moments[_MOST, j] = max(moments[_MOST, j], step)
