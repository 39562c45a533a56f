"""k-means, k-medoids, fuzzy c-means and mixtures, and the choice of k."""

from itertools import combinations

import numpy as np
import pytest
import skfuzzy
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from offline import cluster
from offline.geometry.lloyd import lloyd
from tests.offline.samples import ari, blobs, rings


def test_lloyd_follows_scikit_learn_from_the_same_start():
    rng = np.random.default_rng(0)
    X, weights = rng.random((800, 3)), rng.uniform(0.1, 3, 800)
    expected = KMeans(7, init=X[:7], n_init=1, tol=0).fit(X, sample_weight=weights)
    found = lloyd(X, weights, X[:7], max_iter=300, tol=0)
    assert found.labels.tolist() == expected.labels_.tolist()
    np.testing.assert_allclose(found.centres, expected.cluster_centers_)


def test_an_empty_cluster_gets_a_new_centre():
    X = np.array([[0.0], [1], [10], [11]])
    assert sorted(lloyd(X, np.ones(4), np.array([[5.0], [99]])).centres.ravel()) == [0.5, 10.5]


@pytest.mark.parametrize("name", ["kmeans", "fuzzy_cmeans", "gaussian_mixture", "birch"])
def test_weights_move_the_centre(name):
    assert cluster([0, 10], name, k=1, weights=[99, 1]).centers[0] == pytest.approx([0.1])


@pytest.mark.parametrize(
    "name",
    [
        "kmeans",
        "kmedoids",
        "fuzzy_cmeans",
        "bisecting_kmeans",
        "agglomerative",
        "birch",
        "monothetic",
    ],
)
def test_weights_move_the_boundary(name):
    points = [0, 4, 5, 9.5]
    light_first = cluster(points, name, k=2, weights=[0.01, 1, 1, 1]).labels
    light_last = cluster(points, name, k=2, weights=[1, 1, 1, 0.01]).labels
    assert light_first.tolist() == [0, 0, 0, 1]
    assert light_last.tolist() != [0, 0, 0, 1]


@pytest.mark.parametrize("init", ["k-means++", "random", "ward"])
def test_each_start_finds_blobs(init):
    X, y = blobs()
    assert ari(cluster(X, "kmeans", k=3, init=init, n_init=10).labels, y) == 1


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"max_iter": 1, "tol": 0}, "max_iter"),
        ({"tol": 0}, "unchanged centres"),
        ({"tol": 0.5}, "tolerance"),
        ({"max_error": 60}, "error bound"),
    ],
)
def test_kmeans_stops_for_each_reason(params, reason):
    result = cluster(np.random.default_rng(0).random((1000, 2)), "kmeans", k=5, **params)
    assert result.details["stopped_by"] == reason
    assert result.validity["cohesion"] <= params.get("max_error", np.inf)


def test_kmeans_escapes_local_optima_among_many_clusters():
    labels = np.arange(2000) % 49
    X = np.column_stack(np.divmod(labels, 7)) + np.random.default_rng(0).normal(0, 0.13, (2000, 2))
    assert ari(cluster(X, "kmeans", k=49, n_init=1).labels, labels) > 0.99
    assert cluster(X, "kmeans").estimated == {"k": 49}


def test_kmeans_on_many_points_keeps_a_tiny_far_group():
    X, y = blobs(60_000)
    X[:2], y[:2] = 500, 3
    assert ari(cluster(X, "kmeans", k=4).labels, y) == 1


def test_kmedoids_reaches_the_optimum():
    rng = np.random.default_rng(0)
    X, weights = rng.random((22, 2)), rng.uniform(1, 5, 22)
    dists = cdist(X, X, "cityblock")
    best = min(combinations(range(22), 3), key=lambda rows: dists[list(rows)].min(axis=0) @ weights)
    result = cluster(X, "kmedoids", k=3, metric="manhattan", weights=weights)
    assert sorted(result.details["medoids"]) == list(best)
    np.testing.assert_array_equal(result.centers, X[result.details["medoids"]])


def test_kmedoids_from_a_sample_recentres_on_all_the_points():
    X, _ = blobs(600)
    sampled, exact = cluster(X, "kmedoids", k=3, sample=60), cluster(X, "kmedoids", k=3)
    assert sampled.details["medoids"].tolist() == exact.details["medoids"].tolist()
    assert sampled.to_dict()["sampled"]["kmedoids"] == 60


@pytest.mark.parametrize("m", [1.3, 2, 3])
def test_fuzzy_cmeans_agrees_with_scikit_fuzzy(m):
    X, _ = blobs(200, sigma=2)
    centres, memberships, *_ = skfuzzy.cmeans(X.T, 3, m, 1e-9, 1000, seed=0)
    result = cluster(X, "fuzzy_cmeans", k=3, m=m, tol=1e-9)
    order = cdist(result.centers, centres).argmin(axis=1)
    np.testing.assert_allclose(result.centers, centres[order], atol=1e-6)
    np.testing.assert_allclose(result.details["memberships"], memberships[order].T, atol=1e-6)


def test_fuzzy_cmeans_at_its_limits():
    nearly_hard = cluster([0, 0.1, 1, 1.1], "fuzzy_cmeans", k=2, m=1.0001)
    assert nearly_hard.centers.ravel() == pytest.approx([0.05, 1.05])
    on_centres = cluster([0, 0, 5], "fuzzy_cmeans", k=2)
    assert on_centres.details["memberships"].tolist() == [[1, 0], [1, 0], [0, 1]]


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_mixture_agrees_with_scikit_learn(shape):
    X = blobs(300, sigma=2)[0] @ [[1, 0.3], [0, 1]]
    expected = GaussianMixture(3, covariance_type=shape, tol=1e-9, random_state=0).fit(X)
    result = cluster(X, "gaussian_mixture", k=3, covariance_type=shape, tol=1e-9)
    order = cdist(result.centers, expected.means_).argmin(axis=1)
    assert result.details["bic"] == pytest.approx(expected.bic(X))
    np.testing.assert_allclose(
        result.details["memberships"], expected.predict_proba(X)[:, order], atol=1e-3
    )


@pytest.mark.parametrize("shape", ["auto", "full", "tied", "diag", "spherical"])
def test_mixture_does_not_collapse_on_repeats_and_a_constant_column(shape):
    result = cluster(
        [[0, 7], [0, 7], [20001, 7], [20001, 7]], "gaussian_mixture", k=2, covariance_type=shape
    )
    np.testing.assert_allclose(result.centers, [[0, 7], [20001, 7]], atol=1e-6)


def test_hard_mixture_has_whole_memberships():
    X, y = blobs(300, sigma=2.5)
    soft, hard = (cluster(X, "gaussian_mixture", k=3, hard=hard) for hard in (False, True))
    assert set(hard.details["memberships"].ravel()) == {0, 1}
    assert ((soft.details["memberships"] > 0.2) & (soft.details["memberships"] < 0.8)).any()
    assert ari(hard.labels, y) > 0.8


def test_auto_k_shows_its_curves():
    X, _ = blobs(200, k=4)
    result = cluster(X, "kmeans", max_k=6)
    curves = result.details["curves"]
    assert curves["k"] == [1, 2, 3, 4, 5, 6]
    assert curves["significant"][3:] == [True, False, False]
    for curve, index in [("sse", "cohesion"), ("silhouette",) * 2, ("calinski_harabasz",) * 2]:
        assert curves[curve][3] == pytest.approx(result.validity[index])


def test_auto_mixture_shows_bic_and_the_likelihood_ratio_test():
    result = cluster(blobs(300)[0], "gaussian_mixture")
    curves = result.details["curves"]
    assert np.argmin(curves["bic"]) + 1 == result.estimated["k"] == 3
    assert (
        curves["likelihood_ratio_p_value"][2] < 1e-9 < 0.01 < curves["likelihood_ratio_p_value"][3]
    )


@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture", "agglomerative"])
def test_auto_k_is_1_without_structure(name):
    assert cluster(np.random.default_rng(0).normal(size=(400, 3)), name).estimated["k"] == 1


def test_auto_k_looks_inside_groups_of_clusters():
    X, y = blobs(300)
    X[::2] += 200
    assert ari(cluster(X, "kmeans").labels, 2 * y + np.arange(300) % 2) == 1


def test_the_reason_for_k_agrees_with_the_curves():
    rng = np.random.default_rng(0)
    pairs = rng.normal(0, 0.3, (400, 2)) + np.tile([[0, 0], [0, 4], [40, 0], [40, 4]], (100, 1))
    for points, k, then in [
        (blobs()[0], 3, "."),
        (pairs, 4, ", but 4 keeps most of it"),
        (rng.normal(size=(400, 2)), 1, ", but its best values are no higher than evenly scattered"),
    ]:
        result = cluster(points, "kmeans")
        curves = result.details["curves"]
        peak = curves["k"][np.nanargmax(np.array(curves["silhouette"], float))]
        assert result.estimated["k"] == k
        assert result.details["k_reason"].startswith(f"The silhouette is highest at {peak}{then}")
    skewed = cluster(rng.lognormal(0, 1, 600), "kmeans")
    curves = skewed.details["curves"]
    rival = curves["k"][np.nanargmax(np.array(curves["calinski_harabasz"], float))]
    assert rival != skewed.estimated["k"]
    assert f" Calinski-Harabasz is highest at {rival}, but the " in skewed.details["k_reason"]
    assert cluster(pairs, "gaussian_mixture").details["k_reason"].startswith("BIC is lowest at 4.")
    by_shape = cluster(rings()[0], "agglomerative", linkage="single")
    assert by_shape.details["k_reason"].startswith("The merges have a clear gap at 2.")
