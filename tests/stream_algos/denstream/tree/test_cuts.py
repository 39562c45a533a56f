"""Coarser and finer clusters, and the tree that they are cuts of."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from stream_algos import DenStream
from stream_algos.denstream.tree.constants import CONSTANTS
from stream_algos.denstream.tree.graph import graph_of
from stream_algos.denstream.tree.merging import roots, tree_of
from stream_algos.denstream.tree.silhouette import silhouettes
from tests.stream_algos.denstream.tree.test_false_alarms import nodes_at
from tests.stream_algos.streams import agreement, blobs

POINTS, TRUTH = blobs(3000, [(0, 0), (8, 0), (60, 0), (68, 0), (30, 90), (38, 90)])


@pytest.mark.parametrize("count", [1, 2, 3, 6, 10, 40])
def test_n_clusters_gives_that_many(count):
    model = DenStream(n_clusters=count)
    assert np.mean(model.learn(POINTS, refresh=True).cluster < 0) < 0.05
    assert len(model.clusters()) == count


def test_ids_carry_over_a_coarser_cut_and_come_back():
    model = DenStream().partial_fit(POINTS)
    fine = model.predict(POINTS)
    model.reconfigure(n_clusters=3)
    coarse = model.predict(POINTS)
    assert agreement(TRUTH // 2, coarse) > 0.98
    assert set(coarse) < set(fine)
    model.reconfigure(n_clusters=None)
    assert np.mean(model.predict(POINTS) == fine) > 0.98


@pytest.mark.parametrize("from_the_start", [True, False])
def test_max_radius_finds_hot_spots_in_a_city(from_the_start):
    rng = np.random.default_rng(0)
    spots = rng.normal([48.85, 2.35], 0.02, (12, 2))
    points = rng.normal([48.85, 2.35], 0.02, (12_000, 2))
    points[::2] = spots[rng.integers(12, size=6000)] + rng.normal(0, 0.0004, (6000, 2))
    model = DenStream(metric="haversine", max_radius=150 if from_the_start else None)
    model.partial_fit(points).reconfigure(max_radius=150)
    found = model.predict(spots)
    assert max(cluster.radius for cluster in model.clusters()) <= 150
    assert len(set(found) - {-1}) >= 11


def test_the_cuts_need_the_tree():
    with pytest.raises(ValueError, match="cut the tree"):
        DenStream(n_clusters=3, link="radii")


@pytest.mark.parametrize("count", [None, 1, 9])
def test_the_tree_holds_each_cluster_once_under_groups_that_add_up(count):
    model = DenStream(n_clusters=count)
    assert model.tree() == []
    model.learn(POINTS, refresh=True)
    tree, clusters = model.tree(), {cluster.id: cluster for cluster in model.clusters()}
    marked = [branch for branch in tree if branch.cluster is not None]
    assert sorted(branch.cluster for branch in marked) == sorted(clusters)
    for branch in marked:
        assert branch.center == pytest.approx(clusters[branch.cluster].center)
        assert branch[-2:] == pytest.approx(clusters[branch.cluster][-2:])
    assert tree[0].weight == pytest.approx(sum(branch.weight for branch in marked))
    for branch in tree[1:]:
        assert branch.parent < branch.id
        assert branch.weight < tree[branch.parent].weight
    if count is None:
        assert len({branch.parent for branch in marked}) == 3


def test_the_sweep_gives_each_branch_its_silhouette_over_the_levels_that_have_it():
    points = blobs(32, [(0, 0, 0), (6, 0, 0), (0, 7, 0)])[0]
    nodes = nodes_at(points)
    tree = tree_of(nodes, graph_of(nodes, CONSTANTS), CONSTANTS)
    sums, levels = np.zeros((2, 63))
    for level in range(5, 31):
        labels = roots(tree.children, np.arange(31) >= level)
        levels[np.unique(labels)] += 1
        for i, row in enumerate(cdist(points, points, "sqeuclidean")):
            if (own := labels == labels[i]).sum() > 1:
                inside = row[own].sum() / (own.sum() - 1)
                others = (row[labels == k].mean() for k in set(labels[~own]))
                outside = min(np.sort(row)[25], *others)
                sums[labels[i]] += (outside - inside) / max(outside, inside) / 32
    assert silhouettes(nodes, tree, 5) == pytest.approx(sums / np.maximum(levels, 1))


def test_a_new_cut_keeps_clusters_that_have_been_quiet():
    model = DenStream(100)
    model.learn(POINTS, time=np.linspace(0, 300, len(POINTS)))
    model.learn(POINTS[:1], time=[450.0], refresh=True)
    ids = [cluster.id for cluster in model.clusters()]
    model.reconfigure(n_clusters=6)
    assert [cluster.id for cluster in model.clusters()] == ids
    assert len(ids) == 6


def test_too_many_clusters_for_the_points_give_as_many_as_there_can_be():
    model = DenStream(n_clusters=20)
    assert np.mean(model.learn(blobs(60)[0], refresh=True).cluster < 0) < 0.2
    assert 3 <= len(model.clusters()) <= 10


@pytest.mark.parametrize("seed", range(5))
def test_a_few_values_that_recur_are_a_cluster_each(seed):
    rng = np.random.default_rng(seed)
    model = DenStream()
    model.learn(rng.uniform(0, 100, (10, 2))[rng.integers(10, size=1000)], refresh=True)
    assert len(model.clusters()) == 10
