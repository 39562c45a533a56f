"""DenStream as an estimator."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

import stream_algos
from shoal.models.estimator import Estimator
from shoal.models.inputs import Rows
from shoal.models.parameters import takes
from stream_algos import DenStreamParams, Event, Labels, MicroClusters
from stream_algos.base import Cluster, Point
from stream_algos.denstream.tree.outline import Branch
from stream_algos.validation import Ints

_LARGE_SHARE = 1 / 8  # of all the points so far. Such batches are few, so their refreshes are too.


@takes(DenStreamParams)
class DenStream(Estimator[stream_algos.DenStream]):
    """Density clustering of a stream, with lasting cluster ids and outlier scores.

    It needs no parameter, finds the number of clusters itself, and labels noise -1. An id stays
    with its cluster, also one that dies and returns, so ids need not be consecutive.

    >>> DenStream().fit([[0, 0]] * 10 + [[50, 0]] * 8).predict([[0, 0], [50, 0], [900, 900]])
    array([ 0,  1, -1])
    """

    _algorithm, _declared = stream_algos.DenStream, DenStreamParams

    def fit(self, X: Any, y: object = None, sample_weight: Any = None, time: Any = None) -> Self:
        """Forget everything, then learn the rows in order. All of them count as the past."""
        super().fit(X, y, sample_weight, time)
        self.accept()
        return self

    def learn(
        self,
        X: Any,
        sample_weight: Any = None,
        time: Any = None,
        *,
        refresh: bool = False,
        labels: bool = True,
    ) -> Labels:
        """Learn rows. Returns each one's cluster, and its outlier score from just before it."""
        rows = self._to_learn(X, sample_weight, time)
        return Labels(*map(rows.spread, self._scored(rows, refresh, labels)))

    def assign(self, X: Any) -> Labels:
        """Each row's cluster and outlier score. It learns nothing."""
        rows = self._to_label(X)
        self.refresh()
        return Labels(*map(rows.spread, self.model_.assign(rows.features)))

    def score_one(self, x: Point) -> float:
        """A point's outlier score, from 0 to 1."""
        return self._ask_one("score_one", x, 0.0)

    def accept(self, cluster: int | None = None) -> None:
        """Count a cluster, or else all that has been learnt, as normal from now on."""
        if self.seen:
            self.model_.accept(cluster)

    def refresh(self) -> None:
        """Regroup the micro-clusters now, if any point has come since the last time."""
        if self.seen:
            self.model_.refresh()

    def clusters(self) -> list[Cluster]:
        """The clusters, covering every point learnt, in the data's own units."""
        self.refresh()
        return super().clusters()

    def tree(self) -> list[Branch]:
        """The nested groups, each after its `parent`. Those with a `cluster` are the clusters."""
        self.refresh()
        return self.model_.tree() if self.seen else []

    def micro_clusters(self) -> MicroClusters:
        """The summaries beneath the clusters, as columns."""
        check_is_fitted(self)
        self.refresh()
        return self.model_.micro_clusters()

    def take_events(self) -> list[Event]:
        """Return and forget the births, merges, splits and deaths since the last call."""
        return self.model_.take_events() if self.seen else []

    def _learn(self, rows: Rows, labels: bool) -> Ints:
        return self._scored(rows, False, labels).cluster

    def _scored(self, rows: Rows, refresh: bool, labels: bool) -> Labels:
        refresh |= labels and len(rows.features) >= _LARGE_SHARE * self.seen
        return self.model_.learn(
            rows.features, rows.weights, rows.times, refresh=refresh, labels=labels
        )
