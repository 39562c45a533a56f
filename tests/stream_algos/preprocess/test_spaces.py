"""Search, metrics and scaling."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from stream_algos import DenStream, OnlineKMeans
from stream_algos.kernels.neighbours import nearest_neighbours
from stream_algos.preprocess.sphere import EARTH_RADIUS
from tests.stream_algos.streams import agreement, blobs

DIMENSIONS = [1, 2, 3, 16, 17, 32, 50, 4096]


@pytest.mark.parametrize("d", DIMENSIONS)
def test_search_is_exact(d):
    points = np.random.default_rng(d).normal(size=(160, d)) * np.linspace(1, 3, d)
    model = OnlineKMeans(60, init="first", scale="standard").partial_fit(points[:60])
    distances = cdist(points * model.scaling, points[:60] * model.scaling)
    assert (model.assign(points) == distances.argmin(axis=1)).all()
    indices, distances2 = nearest_neighbours(points[:60], model.scaling, np.arange(60), 12)
    assert (indices == distances[:60].argsort(axis=1)[:, :12]).all()
    assert distances2 == pytest.approx(np.sort(distances[:60], axis=1)[:, :12] ** 2)


AWKWARD = {
    "plain": lambda points: points,
    "tied": np.round,
    "far from the origin": lambda points: points + 1e9,
    "minute": lambda points: points * 1e-120,
    "two specks": lambda points: points + 1e7 * (np.arange(len(points)) % 2)[:, None],
    "one wild point": lambda points: np.vstack([points[:-1], points[-1] * 1e90]),
    "every scale": lambda points: points * np.logspace(-30, 30, len(points))[:, None],
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("d", [1, 2, 7, 16, 90, 130])
@pytest.mark.parametrize("n", [1, 33, 64, 301])
def test_search_is_exact_where_single_precision_is_not(kind, d, n):
    points = AWKWARD[kind](np.random.default_rng(d).normal(size=(n, d)))
    model = OnlineKMeans(n, init="first").partial_fit(points)
    centers = np.array([cluster.center for cluster in model.clusters()])
    assert centers[model.assign(points)] == pytest.approx(points, rel=1e-12, abs=0)
    expected = cdist(centers, centers, "sqeuclidean")
    for k in (1, 4, 32):
        indices, distances2 = nearest_neighbours(centers, np.ones(d), np.arange(len(centers)), k)
        np.testing.assert_allclose(distances2, np.sort(expected)[:, :k], rtol=1e-12)
        np.testing.assert_allclose(distances2, np.take_along_axis(expected, indices, 1), rtol=1e-12)
        assert (np.diff(np.sort(indices)) > 0).all()


def test_cosine_ignores_length():
    points, truth = blobs(600, np.eye(8)[:3], sigma=0.05)
    points *= 10.0 ** np.random.default_rng(0).uniform(-300, 90, (600, 1))
    for model in (DenStream(metric="cosine"), OnlineKMeans(3, metric="cosine")):
        assert agreement(truth, model.partial_fit(points).predict(points)) > 0.99


def test_haversine_is_in_metres_and_crosses_the_date_line():
    pair = np.array([(60, 179.999), (60, -179.999)])
    apart = haversine_distances(np.radians(pair))[0, 1] * EARTH_RADIUS
    assert apart == pytest.approx(111.2, abs=0.1)
    micro = DenStream(None, "haversine", epsilon=56).partial_fit(pair).micro_clusters()
    assert micro.radius == pytest.approx([apart / 2])
    assert np.abs(micro.center[0]) == pytest.approx([60, 180])
    assert len(DenStream(None, "haversine", epsilon=55).partial_fit(pair).micro_clusters().id) == 2


def test_distance_is_the_models_own():
    places = np.array([(51.5, -0.1), (-33.9, 151.2)])
    model = DenStream(metric="haversine").partial_fit(places)
    expected = haversine_distances(np.radians(places))[0] * EARTH_RADIUS
    assert model.distance(places, places[0]) == pytest.approx(expected)


def customers(n, seed=0):
    points, truth = blobs(n, [(0, 0), (10, 0), (0, 10)], seed=seed)
    return points * (2, 3000) + (25, 40_000), truth


@pytest.mark.parametrize("make", [DenStream, lambda **settings: OnlineKMeans(3, **settings)])
def test_unlike_named_columns_are_standardised_and_reported_in_their_own_units(make):
    points, truth = customers(3072)
    model = make(features=["age", "income"]).partial_fit(points)
    assert agreement(truth, model.predict(points)) > 0.98
    assert model.scaling == pytest.approx(1 / points.std(axis=0), rel=0.01)
    centers = sorted((cluster.center for cluster in model.clusters()), key=lambda c: c @ (3000, 1))
    assert np.array(centers) == pytest.approx(np.array([(25, 4e4), (25, 7e4), (45, 4e4)]), rel=0.02)


def test_vectors_like_columns_and_given_epsilons_are_left_alone():
    points, _ = customers(200)
    assert DenStream().partial_fit(points).scaling is None
    assert DenStream(features=["x", "y"]).partial_fit(blobs(200)[0]).scaling is None
    assert DenStream(features=["x", "y"], epsilon=5).partial_fit(points).scaling is None


def test_minmax_uses_the_range():
    points, _ = customers(1024)
    model = DenStream(None, scale="minmax").partial_fit(points)
    assert model.scaling == pytest.approx(1 / np.ptp(points, axis=0))


@pytest.mark.parametrize("at", [0, 1, 20, 40, 1500])
def test_one_wild_value_hardly_moves_the_scaling(at):
    points, truth = customers(3072)
    spread = points.std(axis=0)
    points[at, 0] = 1e9
    model = DenStream(scale="standard").partial_fit(points)
    assert model.scaling == pytest.approx(1 / spread, rel=0.1)
    assert agreement(truth, model.predict(points)) > 0.98


@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize("factor", [1e-2, 1e3])
def test_scaling_follows_the_stream(scale, factor):
    points, truth = blobs(10_000)
    model = DenStream(300, scale=scale).partial_fit(points[:2000])
    before = model.scaling
    points *= (1, factor)
    model.partial_fit(points)
    assert model.scaling == pytest.approx(before / (1, factor), rel=0.25)
    assert agreement(truth[-300:], model.predict(points[-300:])) > 0.95


@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize("make", [DenStream, lambda **given: OnlineKMeans(2, **given)])
def test_a_scaled_radius_counts_every_feature_whatever_its_unit(make, scale):
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=1024)
    # The narrow column holds nearly all of each cluster's scaled width.
    points = np.c_[rng.uniform(20, 60, 1024), side * 90_000 + rng.normal(0, 500, 1024)]
    radii = []
    for unit in (1, 1024):
        model = make(half_life=None, scale=scale).partial_fit(points * [1, unit])
        model.refresh()
        scaled, labels = points * [1, unit] * model.scaling, model.predict(points * [1, unit])
        radii.append([c.radius for c in model.clusters()])
        expected = [scaled[labels == c.id].var(axis=0).sum() ** 0.5 for c in model.clusters()]
        assert radii[-1] == pytest.approx(expected, rel=0.05)
    assert radii[0] == pytest.approx(radii[1])
    assert len(radii[0]) == 2


def test_so_does_that_of_a_micro_cluster():
    model = DenStream(None, scale="standard", epsilon=1e4).partial_fit([[0, 0], [2, 2000]])
    assert model.micro_clusters().radius == pytest.approx([2**0.5])


@pytest.mark.parametrize("share", [0.02, 0.1])
@pytest.mark.parametrize("in_one_run", [False, True])
def test_a_sentinel_value_is_left_out_of_the_scaling(share, in_one_run):
    points, _ = customers(4096)
    spread, rows = points.std(axis=0), np.arange(int(share * 4096))
    points[3500 + rows if in_one_run else (rows / share).astype(int), 0] = -999
    model = OnlineKMeans(scale="standard").partial_fit(points)
    assert model.scaling == pytest.approx(1 / spread, rel=0.1)


@pytest.mark.parametrize("share", [0.002, 0.05])
def test_a_column_of_mostly_zeros_gets_its_true_spread(share):
    points, _ = customers(20_480)
    points[:, 0] = np.random.default_rng(5).random(len(points)) < share
    model = OnlineKMeans(half_life=None, scale="standard").partial_fit(points)
    assert model.scaling == pytest.approx(1 / points.std(axis=0), rel=0.01)
