"""The online model's tree as a batch method."""

import numpy as np
import pytest
from sklearn.datasets import make_moons

from offline import cluster
from tests.offline.samples import ari, blobs


def test_finds_shapes_and_leaves_far_points_as_noise():
    points, labels = make_moons(1000, noise=0.05, random_state=0)
    found = cluster(np.r_[points, [[9, 9], [-9, 7]]], "tree").labels
    assert ari(found[:-2], labels) > 0.95
    assert found[-2:].tolist() == [-1, -1]


def test_finds_topics_among_embeddings():
    rng, topics = np.random.default_rng(0), np.arange(600) % 20
    points = rng.normal(size=(20, 96))[topics] + rng.normal(size=(600, 96))
    assert ari(cluster(points, "tree", metric="cosine").labels, topics) > 0.95


@pytest.mark.parametrize(("metric", "unit"), [("euclidean", 1), ("haversine", 111_195)])
def test_no_cluster_is_wider_than_max_radius(metric, unit):
    points = np.random.default_rng(0).uniform(0, 0.01, (1000, 2))
    labels = cluster(points, "tree", metric=metric, max_radius=0.0015 * unit).labels
    radii = [np.sqrt(points[labels == k].var(axis=0).sum()) for k in range(labels.max() + 1)]
    assert 0.001 < max(radii) <= 0.0015
    assert (labels >= 0).mean() > 0.9


def test_weights_that_sum_to_one_are_not_all_too_light():
    points, labels = blobs(300)
    assert ari(cluster(points, "tree", weights=np.full(300, 1 / 300)).labels, labels) > 0.95


def test_standard_scaling_keeps_the_long_tail_of_a_skewed_column():
    rng, groups = np.random.default_rng(0), np.arange(1500) % 3
    points = np.c_[rng.lognormal(3 + 1.2 * groups, 0.5), rng.normal(8 * groups)]
    standard, std = (cluster(points, "tree", scale=s).labels for s in ("standard", "std"))
    assert standard.tolist() == std.tolist()
    assert ari(standard, groups) > 0.95
