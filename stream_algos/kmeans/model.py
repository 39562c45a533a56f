"""Online k-means (MacQueen, 1967), seeded from a running sample."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_algos.base import Cluster, OnlineModel, Point
from stream_algos.cluster_features import (
    LIGHTEST,
    CFTable,
    index_centers,
    new_table,
    size,
    squared_radii,
    subset,
    weights_now,
)
from stream_algos.erased import Erased
from stream_algos.kernels.search import new_scratch
from stream_algos.kmeans.merging import merge_down
from stream_algos.kmeans.seeding import fit_sample
from stream_algos.kmeans.update import fade_sample, mean_radius2, move_centers, nearest_centers
from stream_algos.params import (
    DEFAULT_HALF_LIFE,
    SAMPLE_PER_CENTER,
    KMeansParams,
    Metric,
    Missing,
    Scale,
)
from stream_algos.preprocess.stage import Prepared
from stream_algos.serialization import State, require, restore
from stream_algos.validation import NO_LABELS, Floats, Ints

GROWTH = 4
"""Until a full sample has been fitted, seeds are sought whenever the stream has grown this much."""
MARGIN = 1.1
"""New seeds must fit the sample this much better, since they were fitted to it.

Where the sample is short of SAMPLE_PER_CENTER, they overfit it more, and the margin compounds.
"""


class OnlineKMeans(OnlineModel):
    """Each point moves its nearest centre: `n += w; z += w * (x - z) / n`, at a cost of O(k d).

    The first k distinct points are the seeds. That alone leaves centres stuck in the wrong groups,
    so `init="auto"` also keeps a bounded random sample. As the stream grows it runs batch k-means
    on the sample, and takes those centres if they are clearly better, matching them to the old ids.

    >>> OnlineKMeans(k=1).partial_fit([[0], [10], [20]]).clusters()[0].center
    array([10.])
    """

    params: KMeansParams
    _due: int  # the count at which it next looks for better seeds
    stale = 0
    """The centres are always up to date."""

    def __init__(
        self,
        k: int = 8,
        half_life: float | None = DEFAULT_HALF_LIFE,
        metric: Metric = "euclidean",
        scale: Scale = "auto",
        features: Iterable[str] | None = None,
        *,
        missing: Missing = "error",
        **params: Any,
    ) -> None:
        super().__init__(KMeansParams(k=k, **params), half_life, metric, scale, features, missing)
        self._sample = np.empty((0, 3))  # a row is a point, its weight and its time
        self._unsampled = 0  # points that had passed and were not held when the sample was enlarged
        self._plan_sampling()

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
        batch = self.preprocessor.learn(X, sample_weight, time)
        return self.learn_prepared(batch, False, labels)[0]

    def learn_prepared(self, batch: Prepared, refresh: bool, labels: bool) -> tuple[Ints]:
        """As `learn`, for what the preprocessor has just given."""
        rows, weights, times = batch.rows, batch.weights, batch.times
        if batch.changes or not self._seen:
            self._open_batch(batch)
        start, n, k = 0, len(rows), self.params.k
        while start < n:
            stop = self._stop(start, n, self._due)
            if len(self._sample) < self._sample_size or len(self._table.cells) < k:
                self._grow(self._sampled + stop - start)
            table, sample, unsampled = self._table, self._sample, self._unsampled
            scratch = new_scratch(table)
            move_centers(table, sample, unsampled, rows, weights, times, start, stop, scratch)
            self._advance(stop - start)
            start = stop
            if self._seen == self._due:
                self._reseed_if_better()
        return self.assign_prepared(rows) if labels else (NO_LABELS,)

    def assign(self, X: Any) -> Ints:
        """Return the id of each row's nearest centre, or -1 before any learning."""
        return self.assign_prepared(self.preprocessor.transform(X))[0]

    def assign_prepared(self, rows: Floats) -> tuple[Ints]:
        """As `assign`, for rows that the preprocessor has transformed."""
        return (nearest_centers(self._table, rows, True)[0],)

    predict = assign

    def predict_one(self, x: Point) -> int:
        """Return a point's nearest centre."""
        return int(self.assign(self._one_row(x))[0])

    def clusters(self) -> list[Cluster]:
        """The centres, by ascending id. Ids run from 0 to k - 1, unless k has been lowered."""
        table, n = self._table, size(self._table)
        ids, radii = table.cells["id"][:n], np.sqrt(squared_radii(table))
        return self._describe(ids, table.centers[:n], weights_now(table), radii) if n else []

    def known_ids(self) -> set[int]:
        """The ids of the centres. One that is merged away does not return."""
        return {cluster.id for cluster in self.clusters()}

    def erase(self, erased: Erased) -> None:
        """Drop these points from the sample, and each centre that is one of them alone."""
        self._table, held = erased.without_cells(self._table), self._sample[: self._sampled]
        if (gone := erased.among(held[:, :-2])).any():  # the next points take their places
            self._sample, self._unsampled = held[~gone], self._seen - int((~gone).sum())
            self._due = max(self._due, self._seen + 2 * self.params.k - len(self._sample))

    def refresh(self) -> None:
        """Do nothing, since the centres are never stale."""

    def take_events(self) -> list[Any]:
        """There are none: centres move, but are not born and do not die."""
        return []

    @property
    def _sampled(self) -> int:
        """The number of points that the sample has been drawn from."""
        return self._seen - self._unsampled

    def _plan_sampling(self) -> None:
        self._sample_size = self.params.sample_size
        self._due = self._seen + 2 * self.params.k if self._sample_size else 2**62
        self._fitted_at, self._fitted_error = 0, 0.0

    def _grow(self, sampled: int) -> None:
        table, held = self._table, len(self._sample)
        if len(table.cells) < self.params.k:
            self._table = subset(table, np.arange(size(table)), self.params.k)
        if held < min(sampled, self._sample_size):
            grown = np.zeros((min(2 * sampled, self._sample_size), len(table.gain) + 2))
            grown[:held] = self._sample if held else 0
            self._sample = grown

    def _reseed_if_better(self) -> None:
        """Seed again from the sample, if the stream is young or the centres have spread."""
        seen, sampled = self._seen, self._sampled
        self._due = seen + max(self.params.k, min(sampled // 2, 256), sampled // 32)
        if self.params.fade and self.stream.half_life:
            self._due = min(self._due, seen + 4 * self._sample_size)
        if not self.ready:
            return
        spread, held = mean_radius2(self._table), min(sampled, self._sample_size)
        margin = MARGIN ** max(SAMPLE_PER_CENTER * self.params.k / held, 1)
        young = GROWTH * self._fitted_at <= sampled and self._fitted_at < self._sample_size
        if not young and spread <= margin * self._fitted_error:
            return
        rows, shares = self._weighted_sample()
        before, distances2 = nearest_centers(self._table, rows, False)
        error = float((shares * distances2).sum())
        trial, after, better = self._fit(rows, shares)
        self._fitted_at, self._fitted_error = sampled, spread
        if better * (margin if sampled > self._sample_size else 1.01) < error:
            self._fitted_error = better
            self._replace_centers(trial, shares, before, after)

    def _weighted_sample(self) -> tuple[Floats, Floats]:
        """The sample's points, and their faded weights as shares of 1."""
        sample = self._sample[: self._sampled]
        weights = np.empty(len(sample))
        fade_sample(self._table, sample, weights)
        return sample[:, :-2].copy(), weights / weights.sum()

    def _fit(self, rows: Floats, shares: Floats) -> tuple[CFTable, Ints, float]:
        """Batch k-means: the centres, each row's centre, and the mean squared error."""
        table = self._table
        trial = new_table(*table.centers.shape)._replace(state=table.state, gain=table.gain)
        return trial, *fit_sample(rows, shares, trial, self._seen)

    def _params_changed(self, changed: set[str]) -> None:
        """Merge centres for a lower k. For a higher one, seed from the sample or new points."""
        table, k, held = self._table, self.params.k, self._sample[: self._sampled]
        self._plan_sampling()
        if len(held) < self._sample_size:
            self._sample, self._unsampled = held, self._seen - len(held)
        else:
            self._sample = held[np.linspace(0, len(held) - 1, self._sample_size, dtype=int)]
        if size(table) >= k:
            self._table = merge_down(table, k)
        elif self._seen:
            self._table = subset(table, np.arange(size(table)), k)
            if len(np.unique(self._sample[:, :-2], axis=0)) >= k:
                self._seed_new_centers()

    def _seed_new_centers(self) -> None:
        table, (rows, shares) = self._table, self._weighted_sample()
        before, new = nearest_centers(table, rows, False)[0], table.cells[size(table) :]
        new["id"] = table.state["next_id"][0] + np.arange(len(new))
        new["weight"] = new["unit_weight"] = LIGHTEST
        new["stamp"] = new["created"] = table.state["clock"][0]
        table.state["next_id"] += len(new)
        table.state["count"] += len(new)
        trial, after, self._fitted_error = self._fit(rows, shares)
        self._replace_centers(trial, shares, before, after)

    def _replace_centers(self, trial: CFTable, shares: Floats, old: Ints, new: Ints) -> None:
        """Take new centres, each under the id of the old one that it shares most weight with."""
        table, k = self._table, self.params.k
        pairs, which = np.unique(old * k + new, return_inverse=True)
        ids, taken = np.full(k, -1), np.zeros(k, bool)
        for pair in pairs[np.argsort(-np.bincount(which, shares), kind="stable")].tolist():
            if ids[pair % k] < 0 and not taken[pair // k]:
                ids[pair % k], taken[pair // k] = pair // k, True
        ids[ids < 0] = np.flatnonzero(~taken)
        held = np.maximum(np.bincount(new, shares, k), LIGHTEST)
        table.cells["weight"][ids] = np.maximum(held * weights_now(table).sum(), LIGHTEST)
        table.cells["stamp"] = table.state["clock"][0]
        table.centers[ids], table.variances[ids] = trial.centers, trial.variances
        table.cells["radius2"] = squared_radii(table)
        index_centers(table)

    def _most_cells(self) -> int:
        return self.params.k

    def _configure(self) -> None:
        half_life = self.stream.half_life
        self._table.state["rate"] = 1 / half_life if half_life and self.params.fade else 0

    def _dump(self) -> State:
        meta = {"due": self._due, "fitted_at": self._fitted_at, "fitted_error": self._fitted_error}
        sample = {"sample": self._sample[: self._sampled]} if len(self._sample) else {}
        return meta | {"unsampled": self._unsampled}, sample

    def _load(self, meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        self._due, self._fitted_at = int(meta["due"]), int(meta["fitted_at"])
        self._fitted_error, self._unsampled = float(meta["fitted_error"]), int(meta["unsampled"])
        require(0 <= self._unsampled <= self._seen, "sample")
        require(
            self._seen < self._due <= 2**62 and (self._sample_size or self._due == 2**62),
            "schedule",
        )
        if held := min(self._sampled, self._sample_size):
            self._sample = np.zeros((held, len(self._table.gain) + 2))
            restore(arrays["sample"], self._sample, "sample")
