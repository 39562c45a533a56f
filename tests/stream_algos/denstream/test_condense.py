"""The coarse copy behind outlier scores, against a plain implementation."""

import numpy as np
import pytest

from stream_algos import DenStream
from stream_algos.denstream.condense import condense


def quantile(values, weights, share):
    return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf")


def plainly(micro, count):
    centers, weights = micro.center, micro.weight
    least2, groups, seed = np.full(len(weights), np.inf), np.zeros(len(weights)), weights.argmax()
    for group in range(count):
        distances2 = ((centers - centers[seed]) ** 2).sum(axis=1)
        groups[distances2 < least2], least2 = group, np.minimum(least2, distances2)
        seed = (weights * least2).argmax()
    member = groups == np.arange(count)[:, None]
    totals = member @ weights
    member, totals = (part[totals >= min(5, totals.mean() / 2)] for part in (member, totals))
    means = member @ micro.cf1 / totals[:, None]
    variances = member @ micro.cf2 / totals[:, None] - means**2
    within = quantile(variances, totals, 0.5)
    whole = quantile((means - quantile(means, totals, 0.5)) ** 2 + variances, totals, 0.9) / 2.7
    return means, np.where(within > 1e-9, within, whole / 1000)


@pytest.mark.parametrize("d", [2, 15, 16, 40, 70])
def test_centres_and_resolution(d):
    rng = np.random.default_rng(d)
    points = rng.normal(size=(403, d))
    points[:, 0] = 30 * rng.integers(3, size=len(points))  # no group varies in this feature
    model = DenStream(None).partial_fit(points, sample_weight=rng.uniform(1, 3, len(points)))
    centers, floors = condense(model._table)
    expected = plainly(model.micro_clusters(), len(points) // 4)
    np.testing.assert_allclose(centers, expected[0], atol=1e-9)
    np.testing.assert_allclose(floors, expected[1], rtol=1e-6)
