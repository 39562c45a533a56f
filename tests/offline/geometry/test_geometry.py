"""Distances, scaling and the shared searches, against scipy and scikit-learn."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from offline import BadRequest, Data, cluster
from offline.geometry import neighbours
from offline.geometry.distances import ARC, HALF, PLAIN, ROOT
from offline.geometry.space import Space, minkowski
from offline.trees.spanning import spanning_tree
from tests.offline.samples import ari


def distances(data, **options):
    """Every distance, read from a result in which each point is a cluster."""
    return cluster(data, "given", labels=range(len(data)), **options).to_dict()["between"]["medoid"]


@pytest.mark.parametrize("d", [3, 9, 25])
@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("euclidean", {}),
        ("sqeuclidean", {}),
        ("manhattan", {}),
        ("minkowski", {"p": 3.5}),
        ("chebyshev", {}),
        ("mahalanobis", {}),
        ("cosine", {}),
        ("correlation", {}),
    ],
)
def test_metrics_agree_with_scipy(metric, options, d):
    X = np.random.default_rng(d).normal(1, 2, (40, d))
    inverse = {"VI": np.linalg.inv(np.cov(X.T))} if metric == "mahalanobis" else {}
    expected = cdist(X, X, metric.replace("manhattan", "cityblock"), **options, **inverse)
    np.testing.assert_allclose(distances(X, metric=metric, **options), expected, atol=1e-9)


def test_close_pairs_keep_their_digits_in_wide_data():
    X = np.random.default_rng(0).normal(0, 1e6, (20, 50))
    X[1] = X[0] + 1e-3
    np.testing.assert_allclose(distances(X), cdist(X, X), rtol=1e-6)


def test_haversine_is_in_metres_and_crosses_the_date_line():
    places = np.array([[40.7, -74], [51.5, -0.1], [0, 179.999], [0, -179.999], [-90, 0]])
    expected = 6_371_008.8 * haversine_distances(np.radians(places))
    np.testing.assert_allclose(distances(places, metric="haversine"), expected, atol=1e-3)
    result = cluster(places, "dbscan", metric="haversine", eps=223, min_samples=2)
    assert result.labels.tolist() == [-1, -1, 0, 0, -1]
    assert np.abs(result.centers[0]) == pytest.approx([0, 180])


def test_matching_and_gower():
    nominal = {"colour": ["red", "red", None], "ripe": [True, False, False]}
    assert distances(Data(nominal=nominal))[0].tolist() == [0, 1, 2]
    assert distances(Data(nominal=nominal), feature_weights={"ripe": 3})[0].tolist() == [0, 3, 4]
    assert distances(np.array([[1, 2], [1, 7], [0, 0]]), metric="matching")[0].tolist() == [0, 1, 2]
    mixed = Data(numeric=np.array([[10.0], [20], [50]]), numeric_names=["age"], nominal=nominal)
    assert distances(mixed)[0] == pytest.approx([0, 1.25 / 3, 1])
    assert distances(mixed, feature_weights={"age": 2})[0] == pytest.approx([0, 1.5 / 4, 1])


@pytest.mark.parametrize("scale", ["minmax", "standard", "range", "std"])
def test_scaling_and_feature_weights(scale):
    X = np.random.default_rng(0).normal([5, 1000, 3], [1, 300, 0], (12, 3))
    spread = np.ptp(X, axis=0) if scale in ("minmax", "range") else X.std(axis=0)
    shift = {"minmax": X.min(axis=0), "standard": X.mean(axis=0)}.get(scale, 0)
    scaled = (X - shift) / np.where(spread, spread, 1) * [2, 1, 1]
    for metric in ("euclidean", "cosine"):
        found = distances(X, scale=scale, metric=metric, feature_weights={"x0": 2})
        np.testing.assert_allclose(found, cdist(scaled, scaled, metric), atol=1e-9)
    assert cluster(X, "kmeans", k=1, scale=scale).centers[0] == pytest.approx(X.mean(axis=0))


def test_mahalanobis_ignores_redundant_columns():
    X = np.random.default_rng(0).normal(size=(12, 2))
    padded = np.column_stack([X, X.sum(axis=1), np.ones(12)])
    expected = distances(X, metric="mahalanobis")
    np.testing.assert_allclose(distances(padded, metric="mahalanobis"), expected, atol=1e-9)


@pytest.mark.parametrize(("metric", "row"), [("cosine", [0, 0]), ("correlation", [0.1, 0.1])])
def test_a_point_without_a_direction_is_named(metric, row):
    with pytest.raises(BadRequest, match=f"Row 1 .* {metric}"):
        cluster([[1, 2], row], "kmeans", k=1, metric=metric)


METRICS = [(2, ROOT), (2, HALF), (2, ARC), (1, PLAIN), (np.inf, PLAIN), (3, ROOT)]


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize(("power", "form", "d"), [(*r, 2) for r in METRICS] + [(2, ROOT, 24)])
def test_searches_agree_with_brute_force(power, form, d, on_grid):
    rng = np.random.default_rng(1)
    points = rng.normal(0, 5, (500, d)) + 40 * rng.integers(2, size=(500, 1))
    space = Space(points.round() if on_grid else points, minkowski(d, power, form))
    dists, weights = space.matrix(), rng.uniform(0.2, 2, 500)
    for radius in np.quantile(dists, [0.004, 0.02, 0.45, 1]):
        near = dists <= radius * (1 + 1e-9)
        np.testing.assert_allclose(neighbours.weight_within(space, weights, radius), near @ weights)
        assert ari(neighbours.components(space, radius), connected_components(near)[1]) == 1
    found, rows = neighbours.nearest(space, 6)
    np.testing.assert_allclose(np.sort(found), np.sort(dists)[:, :6])
    np.testing.assert_allclose(np.take_along_axis(dists, rows, 1), found)

    reached = (weights[dists.argsort()].cumsum(axis=1) >= 5).argmax(axis=1)
    core = np.sort(dists)[np.arange(500), reached]
    np.testing.assert_allclose(neighbours.core_distances(space, weights, 5), core)
    mutual = np.maximum(dists, np.maximum.outer(core, core))
    tree = spanning_tree(space, lambda _: None, core)
    np.testing.assert_allclose(
        tree.length, np.sort(minimum_spanning_tree(mutual + 1).data) - 1, atol=1e-9
    )
    np.testing.assert_allclose(mutual[tree.source, tree.target], tree.length)
