from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.cluster import KMeans

from stream_algos import OnlineKMeans
from stream_algos.kmeans import model as kmeans
from tests.stream_algos.streams import blobs

GRID = [(6 * x, 6 * y) for x in range(5) for y in range(5)]


def centers(model):
    return np.array([cluster.center for cluster in model.clusters()])


def test_one_centre_is_the_mean():
    ((number, center, weight, radius),) = OnlineKMeans(1).partial_fit([[0], [10], [20]]).clusters()
    assert (number, center, weight) == (0, [10], 3)
    assert radius == pytest.approx((200 / 3) ** 0.5)


def test_first_seeds_follow_macqueens_rule():
    points, _ = blobs(500)
    expected, counts = points[:4].copy(), np.ones(4)
    for x in points[4:]:
        i = np.linalg.norm(expected - x, axis=1).argmin()
        counts[i] += 1
        expected[i] += (x - expected[i]) / counts[i]
    model = OnlineKMeans(4, init="first").partial_fit(points)
    assert centers(model) == pytest.approx(expected)
    assert [cluster.weight for cluster in model.clusters()] == counts.tolist()


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_automatic_seeds_come_close_to_batch_kmeans(order):
    points, truth = blobs(8000, GRID)
    if order == "sorted":
        points = points[np.argsort(truth, kind="stable")]
    model = OnlineKMeans(25).partial_fit(points)
    error = ((points - centers(model)[model.predict(points)]) ** 2).sum()
    assert error < 1.2 * KMeans(25, n_init=5, random_state=0).fit(points).inertia_
    assert sum(cluster.weight for cluster in model.clusters()) == pytest.approx(8000)


def test_many_centres_are_not_seeded_again_and_again_to_fit_a_thin_sample(monkeypatch):
    fit = Mock(wraps=kmeans.fit_sample)
    monkeypatch.setattr(kmeans, "fit_sample", fit)
    OnlineKMeans(400).partial_fit(blobs(40_000)[0])
    assert 1 <= fit.call_count <= 8


def test_ids_survive_new_seeds():
    model = OnlineKMeans(4).partial_fit(blobs(2000, [(0, 0), (50, 0), (0, 50)])[0])
    places = [(0, 0), (50, 0), (0, 50), (50, 50)]
    owners = np.linalg.norm(centers(model)[:, None] - places, axis=2).argmin(axis=1)
    after = model.partial_fit(blobs(4000, places)[0]).predict(places)
    assert len(set(after)) == 4
    assert owners[after[:3]].tolist() == [0, 1, 2]


@pytest.mark.parametrize("init", ["auto", "first"])
def test_a_centre_that_fades_away_is_seeded_again(init):
    model = OnlineKMeans(2, half_life=20, fade=True, init=init)
    model.partial_fit([[0], [-1000]] * 50).partial_fit(blobs(600, [[100], [200]])[0])
    assert sorted(centers(model)[:, 0]) == pytest.approx([100, 200], abs=1)


def test_it_is_ready_once_it_has_k_distinct_points():
    model = OnlineKMeans(3).partial_fit([[0], [0], [1]] * 20)
    assert (model.ready, len(model.clusters())) == (False, 2)
    assert model.partial_fit([[2]]).ready


@pytest.mark.parametrize("origin", [0, 1e6])
def test_wide_groups_each_get_a_seed_even_where_bytes_cannot_tell_them_apart(origin):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(40, size=3000))
    points = rng.normal(rng.normal(origin, 1, (40, 70))[truth], 0.1)
    model = OnlineKMeans(40).partial_fit(points).partial_fit(rng.permutation(points))
    labels = model.predict(points)
    assert len(set(zip(truth, labels, strict=True))) == len(set(labels)) == 40


def test_wide_seeds_do_not_depend_on_batches_or_a_restart():
    points = np.random.default_rng(0).normal(size=(900, 70))
    model = OnlineKMeans(40)
    for part in np.array_split(points, 7):
        model = OnlineKMeans.from_bytes(model.partial_fit(part).to_bytes())
    assert model.to_bytes() == OnlineKMeans(40).partial_fit(points).to_bytes()
