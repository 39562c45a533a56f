"""Online k-means as an estimator."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import stream_algos
from shoal.models.estimator import Estimator
from shoal.models.inputs import Rows
from shoal.models.parameters import takes
from stream_algos import KMeansParams
from stream_algos.validation import Floats, Ints


@takes(KMeansParams, positional="k")
class OnlineKMeans(Estimator[stream_algos.OnlineKMeans]):
    """k centres that follow a stream, in one pass. Labels run from 0 to k - 1.

    >>> OnlineKMeans(k=1).fit([[0], [10], [20]]).cluster_centers_
    array([[10.]])
    """

    _algorithm, _declared = stream_algos.OnlineKMeans, KMeansParams

    @property
    def cluster_centers_(self) -> Floats:
        """The centres (k, d), in the data's own units."""
        check_is_fitted(self)
        return np.array([cluster.center for cluster in self.clusters()])

    def learn(
        self, X: Any, sample_weight: Any = None, time: Any = None, *, labels: bool = True
    ) -> Ints:
        """Learn rows, then return each one's centre unless `labels` is False."""
        rows = self._to_learn(X, sample_weight, time)
        return rows.spread(self._learn(rows, labels))

    def _learn(self, rows: Rows, labels: bool) -> Ints:
        return self.model_.learn(rows.features, rows.weights, rows.times, labels=labels)
