"""An automatic choice finds no clusters in rounding, or in an even scatter."""

import numpy as np
import pytest

from offline import cluster
from tests.offline.samples import ari


def customers(seed, n=600):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n)
    spend = rng.normal(np.take([200, 700, 1500], truth), 30)
    return np.c_[spend, rng.normal(np.take([4, 16, 32], truth), 1.2).round()], truth


@pytest.mark.parametrize("name", ["kmeans", "agglomerative", "hdbscan"])
@pytest.mark.parametrize("seed", range(3))
def test_each_number_of_visits_is_no_cluster(name, seed):
    points, truth = customers(seed)
    assert ari(cluster(points, name, scale="standard").labels, truth) > 0.99


def test_an_even_scatter_is_mostly_one_cluster():
    draws = np.random.default_rng(0).random((10, 400, 2))
    assert sum(max(cluster(points, "kmeans").labels) == 0 for points in draws) >= 7
