"""Online k-means (MacQueen, 1967), seeded from a running sample."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_algos.base import Cluster, OnlineModel, Point
from stream_algos.cluster_features import (
    HEAD,
    LIGHTEST,
    CFTable,
    add_point,
    arrive,
    fade,
    left_after,
    new_table,
    selected,
    size,
    start_cell,
    weights_now,
)
from stream_algos.kernels.jit import point_kernel
from stream_algos.kernels.search import nearest
from stream_algos.kmeans.seeding import fit_sample, uniform
from stream_algos.params import DEFAULT_HALF_LIFE, KMeansParams, Metric, Scale
from stream_algos.serialization import require, restore
from stream_algos.validation import NO_LABELS, Floats, Ints

SAMPLE_PER_CENTER, SMALLEST_SAMPLE, LARGEST_SAMPLE = 40, 512, 4096
MARGIN = 1.1
"""New seeds must fit the sample this much better, since they were fitted to it.

Where the sample is short of SAMPLE_PER_CENTER, they flatter it more, and the margin compounds.
"""
FADED = 0.01
"""A centre has faded away when it weighs this share of the arriving point, or less."""


class OnlineKMeans(OnlineModel):
    """Each point moves its nearest centre: `n += w; z += w * (x - z) / n`, at a cost of O(k d).

    The first k distinct points are the seeds. That alone leaves centres stuck in the wrong groups,
    so `init="auto"` also keeps a bounded random sample. As the stream grows it runs batch k-means
    on the sample, and takes those centres if they are clearly better, matching them to the old ids.

    >>> OnlineKMeans(k=1).partial_fit([[0], [10], [20]]).clusters()[0].center
    array([10.])
    """

    params: KMeansParams

    def __init__(
        self,
        k: int = 8,
        half_life: float | None = DEFAULT_HALF_LIFE,
        metric: Metric = "euclidean",
        scale: Scale = "auto",
        features: Iterable[str] | None = None,
        **params: Any,
    ) -> None:
        super().__init__(half_life, metric, scale, features)
        self.params = KMeansParams(k=k, **params)
        k, sampled = self.params.k, self.params.init == "auto" and self.params.k > 1
        self._room = min(max(SAMPLE_PER_CENTER * k, SMALLEST_SAMPLE), LARGEST_SAMPLE) * sampled
        self._sample = np.empty((0, 3))  # a row is a point, its weight and its time
        self._due = 2 * k if sampled else 2**62
        self._fitted_at, self._fitted_error = 0, 0.0

    @property
    def ready(self) -> bool:
        """Whether all k centres exist."""
        return size(self._table) == self.params.k

    @property
    def nbytes(self) -> int:
        """Roughly the memory that the model holds."""
        return super().nbytes + self._sample.nbytes

    def learn(
        self,
        X: Any,
        sample_weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
        *,
        labels: bool = True,
    ) -> Ints:
        """Learn the rows of `X` (n, d), then return each one's centre unless `labels` is False."""
        rows, weights, times = self._accept(X, sample_weight, time)
        start, n, k = 0, len(rows), self.params.k
        while start < n:
            stop = self._stop(start, n, self._due)
            if len(self._sample) < self._room or len(self._table.cells) < k:
                self._grow(self._seen + stop - start)
            _move_centers(self._table, self._sample, rows, weights, times, start, stop, np.empty(k))
            self._advance(rows, weights, start, stop)
            start = stop
            if self._seen == self._due:
                self._review()
        return _nearest_centers(self._table, rows)[0] if labels else NO_LABELS

    def assign(self, X: Any) -> Ints:
        """Return each row's nearest centre, from 0 to k - 1; or -1 before any learning."""
        return _nearest_centers(self._table, self._read(X))[0]

    predict = assign

    def predict_one(self, x: Point) -> int:
        """Return a point's nearest centre."""
        return int(self.assign(self._one_row(x))[0])

    def clusters(self) -> list[Cluster]:
        """The centres, by ascending id."""
        table, n = self._table, size(self._table)
        radii = np.sqrt(table.variances[:n].sum(axis=1))
        return (
            self._describe(np.arange(n), table.centers[:n], weights_now(table), radii) if n else []
        )

    def _grow(self, seen: int) -> None:
        table, held = self._table, len(self._sample)
        if len(table.cells) < self.params.k:
            self._table = selected(table, np.arange(size(table)), self.params.k)
        if held < min(seen, self._room):
            grown = np.zeros((min(2 * seen, self._room), len(table.gain) + 2))
            grown[:held] = self._sample if held else 0
            self._sample = grown

    def _review(self) -> None:
        """Seed again from the sample, if the stream is young or the centres fit it worse."""
        table, seen = self._table, self._seen
        self._due = seen + max(self.params.k, min(seen // 2, 256), seen // 32)
        if self.params.fade and self.stream.half_life:
            self._due = min(self._due, seen + 4 * self._room)
        if not self.ready:
            return
        state, sample = table.state[0], self._sample[:seen]
        rows = sample[:, :-2].copy()
        ages = np.minimum((state["clock"] - sample[:, -1]) * state["rate"], 300)
        weights = np.maximum(sample[:, -2] * np.exp2(-ages), LIGHTEST)
        weights /= weights.sum()
        before, distances2 = _nearest_centers(table, rows)
        error = float((weights * distances2).sum())
        margin = MARGIN ** max(SAMPLE_PER_CENTER * self.params.k / self._room, 1)
        young = 2 * self._fitted_at <= seen <= 8 * self._room
        if not young and error <= margin * self._fitted_error:
            return
        trial = new_table(*table.centers.shape)._replace(state=table.state, gain=table.gain)
        fit_sample(rows, weights, table.gain, trial.centers, seen)
        trial.head[:] = trial.centers[:, :HEAD].T
        after, distances2 = _nearest_centers(trial, rows)
        self._fitted_at, self._fitted_error = seen, error
        better = float((weights * distances2).sum())
        if better * (margin if seen > self._room else 1.01) < error:
            self._fitted_error = better
            self._adopt(trial.centers, rows, weights, before, after)

    def _adopt(self, centers: Floats, rows: Floats, shares: Floats, old: Ints, new: Ints) -> None:
        """Take new centres, each under the id of the old one that it shares most weight with."""
        table, k = self._table, self.params.k
        pairs, which = np.unique(old * k + new, return_inverse=True)
        ids, taken = np.full(k, -1), np.zeros(k, bool)
        for pair in pairs[np.argsort(-np.bincount(which, shares), kind="stable")].tolist():
            if ids[pair % k] < 0 and not taken[pair // k]:
                ids[pair % k], taken[pair // k] = pair // k, True
        ids[ids < 0] = np.flatnonzero(~taken)
        held = np.maximum(np.bincount(new, shares, k), LIGHTEST)
        squares = np.zeros_like(centers)
        np.add.at(squares, new, shares[:, None] * (rows - centers[new]) ** 2)
        table.cells["weight"][ids] = np.maximum(held * weights_now(table).sum(), LIGHTEST)
        table.cells["stamp"] = table.state["clock"][0]
        table.centers[ids], table.variances[ids] = centers, squares / held[:, None]
        table.head[:] = table.centers[:, :HEAD].T

    def _most_cells(self) -> int:
        return self.params.k

    def _configure(self) -> None:
        half_life = self.stream.half_life
        self._table.state["rate"] = 1 / half_life if half_life and self.params.fade else 0

    def _dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        meta = {"due": self._due, "fitted_at": self._fitted_at, "fitted_error": self._fitted_error}
        return meta, {"sample": self._sample[: self._seen]}

    def _load(self, meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        self._due, self._fitted_at = int(meta["due"]), int(meta["fitted_at"])
        self._fitted_error = float(meta["fitted_error"])
        require(self._seen < self._due <= 2**62 and (self._room or self._due == 2**62), "schedule")
        if self._room:
            self._sample = np.zeros((min(self._seen, self._room), len(self._table.gain) + 2))
            restore(arrays["sample"], self._sample, "sample")


def _nearest_centers(table: CFTable, rows: Floats) -> tuple[Ints, Floats]:
    labels, distances2 = np.empty(len(rows), np.int64), np.empty(len(rows))
    _find_centers(table, rows, labels, distances2, np.empty(len(table.cells)))
    return labels, distances2


@point_kernel
def _find_centers(
    table: CFTable, rows: Floats, labels: Ints, distances2: Floats, scratch: Floats
) -> None:
    count = table.state[0].count
    for row in range(len(rows)):
        labels[row], distances2[row] = nearest(table, rows[row], 0, count, scratch, row)


@point_kernel
def _move_centers(
    table: CFTable,
    sample: Floats,
    rows: Floats,
    weights: Floats,
    times: Floats,
    start: int,
    stop: int,
    scratch: Floats,
) -> None:
    """Learn rows start..stop-1, and keep `sample` a random sample of the points that count."""
    state, k = table.state[0], len(table.cells)
    for row in range(start, stop):
        x, number, before = rows[row], state.seen, state.clock
        weight = arrive(state, weights, times, row)
        state.crowd = 1 + state.crowd * left_after(abs(state.clock - before), state.rate)
        slot = number
        if number >= len(sample) > 0:
            slot = int(min(uniform(number) * max(state.crowd, len(sample)), len(sample)))
        if slot < len(sample):
            for j in range(len(x)):
                sample[slot, j] = x[j]
            sample[slot, len(x)], sample[slot, len(x) + 1] = weight, state.clock
        i, distance2 = nearest(table, x, 0, state.count, scratch, row)
        if state.count < k and distance2 > 0:
            state.count += 1
            start_cell(table, state.count - 1, x, weight)
            continue
        if state.rate > 0 and distance2 > 0:  # one centre is looked at for each point
            idle = table.cells[number % k]
            fade(idle, state)
            if idle.weight <= FADED * weight and number % k != i:
                start_cell(table, number % k, x, weight)
                continue
        fade(table.cells[i], state)
        add_point(table, i, x, weight, distance2)
