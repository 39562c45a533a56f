"""DBSCAN, OPTICS, HDBSCAN and DenStream's macro step."""

import tracemalloc

import numpy as np
import pytest
from sklearn.cluster import DBSCAN, HDBSCAN, OPTICS

from offline import BadRequest, Data, cluster
from stream_algos import DenStream
from tests.offline.samples import ari, blobs, rings


def noisy(n=500, d=2):
    X, y = blobs(n, d, k=4, sigma=0.9)
    X[: n // 8], y[: n // 8] = np.random.default_rng(1).uniform(-12, 12, (n // 8, d)), -1
    return X, y


@pytest.mark.parametrize("name", ["dbscan", "optics"])
@pytest.mark.parametrize(
    ("d", "eps", "metric"), [(2, 0.5, "euclidean"), (3, 1.3, "manhattan"), (24, 5, "euclidean")]
)
def test_agrees_with_scikit_learns_dbscan(name, d, eps, metric):
    X, _ = noisy(d=d)
    weights = np.random.default_rng(0).uniform(0.3, 2, len(X))
    expected = DBSCAN(eps, min_samples=6, metric=metric).fit(X, sample_weight=weights)
    result = cluster(X, name, eps=eps, min_samples=6, metric=metric, weights=weights)
    core = np.flatnonzero(result.details["roles"] == "core")
    assert set(result.details["roles"]) == {"core", "border", "noise"}
    assert core.tolist() == expected.core_sample_indices_.tolist()
    assert ari(result.labels[core], expected.labels_[core]) == 1
    np.testing.assert_array_equal(result.labels == -1, expected.labels_ == -1)


def test_a_huge_eps_takes_little_memory():
    X = np.random.default_rng(0).random((50_000, 2))
    cluster(X[:100], "dbscan", eps=2)
    tracemalloc.start()
    labels = cluster(X, "dbscan", eps=2).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(labels) == {0}
    assert peak < 30e6


def test_a_distance_on_eps_counts_despite_rounding():
    assert cluster([0.1, 0.4], "dbscan", eps=0.3, min_samples=2).labels.tolist() == [0, 0]


@pytest.mark.parametrize("name", ["dbscan", "optics", "hdbscan"])
def test_defaults_find_shapes_and_noise(name):
    X, y = rings()
    assert ari(cluster(X, name).labels, y) > 0.98
    X, y = noisy(1000)
    assert ari(cluster(X, name).labels, y) > 0.85


def test_an_estimated_eps_reproduces_the_result():
    X, _ = noisy()
    first = cluster(X, "dbscan")
    assert cluster(X, "dbscan", **first.estimated).labels.tolist() == first.labels.tolist()


def test_one_blob_is_one_cluster():
    labels = cluster(np.random.default_rng(0).normal(size=(1500, 2)), "dbscan").labels
    assert (labels == 0).mean() > 0.95


@pytest.mark.parametrize("max_eps", [None, 1.5])
def test_optics_agrees_with_scikit_learn(max_eps):
    X, _ = noisy(200)
    expected = OPTICS(min_samples=6, xi=0.1, max_eps=max_eps or np.inf).fit(X)
    result = cluster(X, "optics", min_samples=6, xi=0.1, max_eps=max_eps)
    assert result.details["ordering"].tolist() == expected.ordering_.tolist()
    np.testing.assert_allclose(result.details["reachability"], expected.reachability_)
    np.testing.assert_allclose(result.details["core_distances"], expected.core_distances_)
    assert ari(result.labels, expected.labels_) == 1
    assert result.to_dict()["reachability"][0] is None


@pytest.mark.parametrize("selection", ["eom", "leaf"])
def test_hdbscan_agrees_with_scikit_learn(selection):
    X, _ = noisy()
    # Above 2 neighbours, equal edges are common, and either order of them is right.
    expected = HDBSCAN(12, 2, cluster_selection_method=selection, copy=True).fit(X)
    result = cluster(X, "hdbscan", min_cluster_size=12, min_samples=2, selection=selection)
    assert ari(result.labels, expected.labels_) == 1
    smoother = cluster(X, "hdbscan", min_cluster_size=12).labels
    assert ari(smoother, HDBSCAN(12, copy=True).fit_predict(X)) > 0.98
    strength = result.details["probabilities"]
    assert np.corrcoef(strength, expected.probabilities_)[0, 1] > 0.95


def test_hdbscan_counts_weights_as_copies():
    X, _ = noisy(150)
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    weighted = cluster(X, "hdbscan", min_cluster_size=10, weights=weights).labels
    copied = cluster(X.repeat(weights, axis=0), "hdbscan", min_cluster_size=10).labels
    assert ari(weighted.repeat(weights), copied) > 0.98


def test_hdbscan_may_keep_the_root():
    X = np.random.default_rng(0).normal(size=(400, 2))
    assert cluster(X, "hdbscan", min_cluster_size=5).labels.max() > 0
    assert cluster(X, "hdbscan", min_cluster_size=5, allow_single_cluster=True).labels.max() == 0


def test_reduced_dbscan_keeps_far_points_as_noise():
    X, y = blobs(5000)
    X[0] = 99
    result = cluster(X, "dbscan", eps=1, min_samples=100, reduce=200)
    assert (result.labels[0], result.details["roles"][0]) == (-1, "noise")
    assert ari(result.labels[1:], y[1:]) > 0.99


@pytest.mark.parametrize(("link", "groups"), [("radii", [0, 1, 2]), ("epsilon", [0, 0, 1])])
def test_denstream_relinks_a_live_model(link, groups):
    model = DenStream(half_life=None, epsilon=0.5, mu=4, beta=0.5)
    model.partial_fit([[-0.49], [0.49]] * 5 + [[0.9]] * 10 + [[50]] * 10)
    saved = Data(numeric=np.array([[0.0], [0.9], [50], [999]]), model=model.to_bytes())
    answer = cluster(saved, "denstream", link=link).to_dict()
    assert answer["micro_clusters"]["weight"].tolist() == [10, 10, 10]
    assert ari(answer["micro_clusters"]["cluster"], groups) == 1
    assert answer["labels"].tolist() == [*answer["micro_clusters"]["cluster"], -1]


@pytest.mark.parametrize("link", ["auto", "radii", "epsilon"])
def test_denstream_learns_from_plain_points_under_each_link(link):
    X, y = blobs(600)
    assert ari(cluster(X, "denstream", link=link).labels, y) > 0.9


def test_denstream_refuses_a_model_that_does_not_fit():
    model = DenStream().partial_fit(np.eye(3)).to_bytes()
    for saved in (model, model[:-9]):
        with pytest.raises(BadRequest, match="denstream cannot use"):
            cluster(Data(numeric=np.eye(2), model=saved), "denstream")
