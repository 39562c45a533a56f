"""The metric that is learnt from the steps between neighbours."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from stream_algos.denstream.tree.whitening import SOURCES, STEPS, whiten
from tests.stream_algos.denstream.tree.test_false_alarms import nodes_at


@pytest.mark.parametrize("d", [4, 20])
def test_distances_are_mahalanobis_ones_under_the_covariance_of_the_steps(d):
    rng = np.random.default_rng(d)
    points = rng.normal(size=(SOURCES, d)) @ rng.normal(size=(d, d))
    steps = points[np.argsort(cdist(points, points))[:, 1 : STEPS + 1]] - points[:, None]
    lengths2 = (steps**2).sum(axis=(1, 2))
    weights = 1 / (lengths2 + np.sort(lengths2)[SOURCES // 2])
    covariance = np.einsum("i,isj,isk->jk", weights, steps, steps)
    inverse = np.linalg.inv(covariance + 0.5 * np.trace(covariance) / d * np.eye(d))
    inverse *= np.trace(covariance) / np.trace(inverse @ covariance)
    whiten(nodes := nodes_at(points.copy()), 0.5)
    assert pdist(nodes.centers) == pytest.approx(pdist(points, "mahalanobis", VI=inverse))


def test_nodes_at_one_place_stay_there():
    whiten(nodes := nodes_at(np.ones((100, 5))), 1.0)
    assert (nodes.centers == 1).all()
