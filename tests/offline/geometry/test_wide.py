"""Searches that shortlist in single precision give the answers of measuring every pair."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics import silhouette_samples

from offline import cluster
from offline.geometry import neighbours
from offline.geometry.shortlist import Bounds, shortlist
from offline.geometry.space import Space
from offline.trees.centre_linkage import centre_linkage
from offline.trees.dendrogram import Dendrogram
from offline.trees.spanning import spanning_tree
from offline.trees.wide_ward import wide_ward
from tests.offline.samples import ari

N, D = 1100, 51
KINDS = ["cloud", "groups", "tight", "one tight", "offset", "tiny", "wild", "copies", "bits"]


def quiet(_):
    pass


def points_of(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    cloud, groups = rng.normal(size=(N, D)), rng.normal(size=(12, D))[rng.integers(12, size=N)]
    first = np.arange(N)[:, None]
    return {
        "cloud": cloud,
        "groups": groups + 0.3 * cloud,
        "tight": groups + 1e-4 * cloud,
        "one tight": np.where(first < 100, 3 + 1e-4 * cloud, cloud),
        "offset": 1e6 + cloud,
        "tiny": 1e-60 * cloud,
        "wild": np.where(first < 1, 1e25, 1) * cloud,
        "copies": np.where(first < 700, groups, cloud),
        "bits": (cloud > 1.3) * 1.0,
    }[kind]


@pytest.mark.parametrize("kind", KINDS)
def test_no_unlisted_point_is_within_the_bound(kind):
    points, mass = points_of(kind), np.random.default_rng(0).uniform(0.1, 30, N)
    costs = cdist(points, points, "sqeuclidean") * 2 / np.add.outer(1 / mass, 1 / mass)
    listed = shortlist(Bounds(points), N, 24, mass)
    np.put_along_axis(costs, listed.rows, np.inf, axis=1)
    assert (np.diff(listed.rows) > 0).all()
    assert (costs.min(axis=1) >= listed.beyond).all()
    if kind in ("cloud", "groups", "tight", "offset", "tiny"):
        assert np.median(listed.beyond / costs.min(axis=1)) > 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_neighbours_and_spanning_trees_are_exact(kind):
    points = points_of(kind)
    if kind == "wild":
        points[0] *= 1e-19
    space, dists = Space.euclidean(points), cdist(points, points)
    found, rows = neighbours.nearest(space, 7)
    np.testing.assert_allclose(np.sort(found), np.sort(dists)[:, :7], rtol=1e-9)
    np.testing.assert_allclose(np.take_along_axis(dists, rows, 1), found, rtol=1e-9)
    for core in (np.zeros(N), found.max(axis=1)):
        mutual = np.maximum(dists, np.maximum.outer(core, core))
        tree = spanning_tree(space, quiet, core)
        expected = hierarchy.linkage(squareform(mutual, checks=False), "single")[:, 2]
        np.testing.assert_allclose(tree.length, expected, rtol=1e-12)
        np.testing.assert_allclose(mutual[tree.source, tree.target], tree.length, rtol=1e-12)
        assert Dendrogram.from_edges(tree).linkage()[-1, 3] == N


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("bits", "wild")])
def test_wards_merges_are_those_of_scipy(kind):
    points = points_of(kind)
    found = Dendrogram.from_edges(wide_ward(points, np.ones(N), quiet)).linkage()
    expected = hierarchy.linkage(points, "ward")
    np.testing.assert_allclose(found[:, 2], expected[:, 2], rtol=1e-8)
    np.testing.assert_allclose(hierarchy.cophenet(found), hierarchy.cophenet(expected), rtol=1e-8)


@pytest.mark.parametrize("kind", ["cloud", "groups", "one tight", "wild"])
def test_weighted_ward_agrees_with_measuring_every_pair(kind):
    points, weights = points_of(kind)[::-1].copy(), np.random.default_rng(0).lognormal(0, 2, N)
    expected = centre_linkage(points, weights, True, quiet).length
    np.testing.assert_allclose(wide_ward(points, weights, quiet).length, expected, rtol=1e-8)


def test_the_report_on_wide_points_agrees_with_scikit_learn():
    points, labels = points_of("groups"), np.arange(N) % 3
    result, dists = cluster(points, "given", labels=labels).to_dict(), cdist(points, points)
    expected = silhouette_samples(dists, labels, metric="precomputed")
    np.testing.assert_allclose(result["silhouettes"]["values"], expected, atol=1e-10)
    same = labels[:, None] == labels
    assert result["validity"]["dunn"] == pytest.approx(dists[~same].min() / dists[same].max())


@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture"])
def test_a_search_on_principal_axes_finds_groups_spread_over_all_the_columns(name):
    rng, truth = np.random.default_rng(0), np.arange(N) % 15
    points = 1e4 + rng.normal(size=(15, 300))[truth] + rng.normal(size=(N, 300))
    assert ari(cluster(points, name, max_k=20).labels, truth) == 1
