"""Indices and statistics, against scikit-learn and their definitions."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist
from sklearn import metrics

from offline import Data, cluster
from offline.validity import pairwise
from tests.offline.samples import LINE, WEATHER, blobs


def score(X, labels, **options):
    return cluster(X, "given", labels=labels, **options).to_dict()


@pytest.mark.parametrize("d", [2, 30])
def test_internal_indices_agree_with_scikit_learn_and_leave_noise_out(d):
    X, y = blobs(700, d, k=5, sigma=3)
    y[:70], y[70] = -1, 40
    answer, X, y = score(X, y), X[70:], y[70:]
    validity = answer["validity"]
    assert validity["noise_share"] == 0.1
    assert validity["calinski_harabasz"] == pytest.approx(metrics.calinski_harabasz_score(X, y))
    assert validity["davies_bouldin"] == pytest.approx(metrics.davies_bouldin_score(X, y))
    assert validity["cohesion"] + validity["separation"] == pytest.approx(X.var(0).sum() * len(X))
    assert validity["admissible"] is False
    widths = metrics.silhouette_samples(X, y)
    assert validity["silhouette"] == pytest.approx(widths.mean())
    assert answer["silhouettes"]["rows"].tolist() == list(range(70, 700))
    np.testing.assert_allclose(answer["silhouettes"]["values"], widths, atol=1e-9)
    assert [c["id"] for c in answer["clusters"]] == [0, 1, 2, 3, 4, 40]
    for record in answer["clusters"][:5]:
        inside = y == record["id"]
        inner = pdist(X[inside])
        assert record["silhouette"] == pytest.approx(widths[inside].mean())
        assert record["isolation"] == pytest.approx(cdist(X[inside], X[~inside]).min())
        assert record["mean_distance"] == pytest.approx(inner.mean())
        assert record["median_distance"] == pytest.approx(np.median(inner))
        assert record["diameter"] == pytest.approx(inner.max())
        central = cdist(X[inside], X[inside]).sum(axis=1).argmin()
        assert record["medoid"] == 70 + np.flatnonzero(inside)[central]


@pytest.mark.parametrize(("clusters", "classes"), [(3, 7), (7, 3), (40, 40)])
def test_external_indices_agree_with_scikit_learn(clusters, classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, clusters, 120)
    truth = (labels + rng.integers(2, size=120)) % classes
    validity = score(np.zeros(125), [*labels, 0, 0, 0, 0, 0], truth=[*truth] + [None] * 5)[
        "validity"
    ]
    table = metrics.cluster.contingency_matrix(labels, truth)
    assert validity["rand"] == pytest.approx(metrics.rand_score(truth, labels))
    assert validity["adjusted_rand"] == pytest.approx(metrics.adjusted_rand_score(truth, labels))
    nmi = metrics.normalized_mutual_info_score(truth, labels, average_method="geometric")
    assert validity["nmi"] == pytest.approx(nmi)
    matched = table[linear_sum_assignment(table, maximize=True)].sum()
    assert validity["accuracy"] == pytest.approx(matched / 120)


def test_every_index_counts_a_weight_as_copies():
    rng = np.random.default_rng(0)
    (X, y), weights, truth = blobs(40, sigma=4), rng.integers(1, 4, 40), rng.integers(3, size=40)
    y[:4] = -1
    weighted = score(X, y, weights=weights, truth=truth)
    copied = score(X.repeat(weights, axis=0), y.repeat(weights), truth=truth.repeat(weights))
    assert weighted["validity"].pop("undefined") == copied["validity"].pop("undefined")
    assert weighted["validity"] == pytest.approx(copied["validity"])
    for ours, theirs in zip(weighted["clusters"], copied["clusters"], strict=True):
        assert ours["mean_distance"] == pytest.approx(theirs["mean_distance"])
        assert ours["median_distance"] == pytest.approx(theirs["median_distance"], rel=0.05)


@pytest.mark.parametrize("labels", [[0] * 7, [-1] * 7, list(range(7))])
def test_an_undefined_index_is_null_with_a_reason(labels):
    validity = score(LINE, labels, truth=list(range(7)))["validity"]
    missing = {name for name, value in validity.items() if value is None}
    assert missing == set(validity["undefined"]) >= {"dunn", "calinski_harabasz", "pair_recall"}


@pytest.mark.parametrize("k", [4, 150])
def test_costly_indices_sample_and_say_so(monkeypatch, k):
    X, y = blobs(3000, k=k, sigma=1)
    X[:3], y[:3] = X[:3] + 5000, k
    exact = score(X, y)
    monkeypatch.setattr(pairwise, "EXACT_POINTS", 1000)
    sampled = score(X, y)
    assert "silhouette" not in exact["sampled"]
    assert sampled["sampled"]["silhouette"] == len(sampled["silhouettes"]["rows"]) < 600
    assert sampled["validity"]["silhouette"] == pytest.approx(
        exact["validity"]["silhouette"], abs=0.03
    )
    if k == 4:
        assert sampled["clusters"][-1]["diameter"] == exact["clusters"][-1]["diameter"]


def test_a_sample_cannot_prove_admissibility(monkeypatch):
    X, y = blobs(400)
    assert score(X, y)["validity"]["admissible"] is True
    monkeypatch.setattr(pairwise, "EXACT_POINTS", 200)
    assert "no proof" in score(X, y)["validity"]["undefined"]["admissible"]


def test_distances_between_clusters():
    between = score([0, 1, 5, 10, 11, 12], [0, 0, 0, 1, 1, 1])["between"]
    assert (between["centroid"][0, 1], between["medoid"][0, 1]) == (9, 10)
    nominal = Data(nominal={"a": list("xxxyyz"), "b": list("pqpqpq")})
    # a: (3/4)^2 / (3/8) + (1/4)^2 / (3/8) + (1/2)^2 / (1/4); b does not differ.
    g_squared = score(nominal, [0, 0, 0, 0, 1, 1])["between"]["g_squared"]
    np.testing.assert_allclose(g_squared, [[0, 8 / 3], [8 / 3, 0]])


def test_the_similarity_matrix_is_ordered_by_cluster_and_bounded():
    small = score([0, 10, 1, 4], [1, 0, 1, -1])["similarity"]
    assert small["rows"].tolist() == [1, 0, 2, 3]
    assert small["values"][1].tolist() == [0, 1, 0.9, 0.6]
    large = score(*blobs(900))
    assert large["similarity"]["values"].shape == (200, 200)
    assert large["sampled"]["similarity"] == 200
    assert (np.diff(large["similarity"]["labels"]) >= 0).all()


@pytest.mark.parametrize("d", [1, 2, 5])
def test_tendency_tells_clusters_from_a_uniform_scatter(d):
    uniform = score(np.random.default_rng(0).random((1000, d)), [0] * 1000)["tendency"]
    assert uniform["hopkins"]["statistic"] == pytest.approx(0.5, abs=0.12)
    assert uniform["chi_squared"]["p_value"] > 0.01
    clustered = score(blobs(1000, 5)[0][:, :d], [0] * 1000)["tendency"]
    assert clustered["hopkins"]["statistic"] > 0.9
    assert max(clustered["hopkins"]["p_value"], clustered["chi_squared"]["p_value"]) < 1e-6


def test_chi_squared_by_hand():
    test = score([0, 1, 1, 2, 2, 3, 3, 4, 9, 10], [0] * 10)["tendency"]["chi_squared"]
    assert (test["cells"], test["statistic"]) == (2, pytest.approx(3.6))
    assert test["p_value"] == pytest.approx(0.0578, abs=1e-4)


def test_tendency_can_be_undefined_or_turned_off():
    assert "numeric" in score(WEATHER, [0] * 14)["tendency"]["undefined"]
    assert score(*blobs(), tendency=False)["tendency"] is None


def test_weights_that_swamp_the_other_pairs_leave_an_index_undefined():
    result = cluster([0, 1], "given", labels=[0, 1], truth=["a", "a"], weights=[1e-9, 1e9])
    validity = result.to_dict()["validity"]
    assert (validity["adjusted_rand"], validity["accuracy"]) == (None, 1)
    assert "uneven" in validity["undefined"]["adjusted_rand"]
