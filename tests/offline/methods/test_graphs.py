"""Cliques and stars, against their definitions."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from offline import Data, LimitExceeded, cluster
from tests.offline.samples import blobs


def random_graph(n, density, seed):
    upper = np.triu(np.random.default_rng(seed).random((n, n)) < density, 1)
    return upper | upper.T | np.eye(n, dtype=bool)


def groups(data, name, **params):
    return [tuple(group) for group in cluster(data, name, **params).details["groups"]]


@pytest.mark.parametrize("density", [0.15, 0.5, 0.85])
@pytest.mark.parametrize("seed", range(3))
def test_cliques_are_exactly_the_maximal_ones(density, seed):
    joined = random_graph(10, density, seed)
    subsets = (list(s) for size in range(1, 11) for s in combinations(range(10), size))
    expected = [tuple(s) for s in subsets if np.flatnonzero(joined[s].all(axis=0)).tolist() == s]
    assert groups(Data(similarities=joined * 1.0), "cliques", threshold=0.5) == sorted(expected)


def test_too_many_cliques_is_a_clear_failure():
    triples = np.arange(30) // 3  # one point from each triple is a clique: 3 ** 10 of them
    data = Data(similarities=np.not_equal.outer(triples, triples) * 1.0)
    with pytest.raises(LimitExceeded, match="more than 500 maximal cliques"):
        cluster(data, "cliques", threshold=0.5, max_cliques=500)


def test_a_huge_clique_is_found_at_once():
    assert groups(np.linspace(0, 1, 1500), "cliques", threshold=1) == [tuple(range(1500))]


def test_default_cliques_stay_few_where_groups_are_not_apart():
    assert len(groups(np.random.default_rng(0).random((400, 5)), "cliques")) < 1000


def test_stars_cover_the_points_by_falling_degree():
    X, _ = blobs(200, sigma=2)
    joined, covered, expected = cdist(X, X) <= 2, np.zeros(200, bool), []
    while not covered.all():
        star = joined[np.where(covered, 0, joined.sum(axis=1)).argmax()]
        expected.append(tuple(np.flatnonzero(star)))
        covered |= star
    result = cluster(X, "star", threshold=2)
    assert [tuple(group) for group in result.details["groups"]] == expected
    assert all(row in expected[label] for row, label in enumerate(result.labels))


def test_an_estimated_threshold_is_a_similarity_if_those_were_given():
    X, y = blobs()
    similarities = 100 - cdist(X, X)
    threshold = cluster(Data(similarities=similarities), "components").estimated["threshold"]
    assert similarities[np.not_equal.outer(y, y)].max() < threshold < 100
