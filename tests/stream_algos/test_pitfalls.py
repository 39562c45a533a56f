"""Faults that users of other stream clusterers have reported, each ruled out here."""

import numpy as np
import pytest

from stream_algos import OUTLIER_THRESHOLD, DenStream, DenStreamParams, KMeansParams, OnlineKMeans
from tests.stream_algos.streams import (
    agreement,
    assert_same_micro_clusters,
    blobs,
    rings,
    with_noise,
)


class Placed:
    """A model of points given in other units or from another origin."""

    def __init__(self, offset, unit, **settings):
        self.place = lambda points: np.asarray(points, float) * unit + offset
        self.model = DenStream(None, mu=4, beta=0.5, **settings)

    def learn(self, points):
        return self.model.learn(self.place(points), refresh=True)

    def predict(self, points):
        return self.model.predict(self.place(points))


@pytest.fixture(
    params=[(0, 1, 1), (1.7e9, 1, 1), (0, 1, None), (1.7e9, 1, None), (0, 1e-6, None)], ids=str
)
def placed(request):
    offset, unit, epsilon = request.param
    return Placed(offset, unit, epsilon=epsilon)


def test_a_refused_merge_changes_nothing(placed):
    assert placed.learn([(0, 0)] * 5 + [(100, 0)]).cluster.tolist() == [0] * 5 + [-1]
    micro = placed.model.micro_clusters()
    assert (micro.weight.tolist(), micro.radius.tolist()) == ([5, 1], [0, 0])


@pytest.mark.parametrize("copies", [4, 5, 20, 200])
def test_no_point_is_dropped(placed, copies):
    placed.learn([(0, 0), (50, 0)] * copies)
    assert [cluster.weight for cluster in placed.model.clusters()] == [copies, copies]


def test_noise_is_not_listed_as_a_cluster(placed):
    placed.learn([(0, 0), (30, 0), (0, 70)])
    assert placed.model.clusters() == []


def test_predict_says_noise(placed):
    assert placed.predict([(0, 0)]) == [-1]
    placed.learn([(0, 0)] * 10)
    assert placed.predict([(0, 0), (1e6, 1e6)]).tolist() == [0, -1]


def test_a_heavy_micro_cluster_does_not_hide_an_outlier(placed):
    placed.learn([(0, 0)] * 1000)
    predicted = placed.model.assign(placed.place([(30, 0)]))
    for cluster, score in (predicted, placed.learn([(30, 0)])):
        assert cluster == [-1]
        assert score > 0.99


def test_each_point_gets_its_own_ring(placed):
    points, truth = rings(3000, radii=(10, 25), width=0.3)
    placed.learn(points)
    assert agreement(truth, placed.predict(points)) > 0.99


def test_blobs_are_found_anywhere(placed):
    points, truth = blobs(3000)
    assert agreement(truth, placed.learn(points).cluster) > 0.98
    assert len(placed.model.clusters()) == 3


@pytest.mark.parametrize("epsilon", [1, None])
def test_reads_leave_the_micro_clusters_and_scores_alone(epsilon):
    points, _ = with_noise(*blobs(400), 0.05)
    read, unread = (DenStream(100, epsilon=epsilon, max_micro_clusters=60) for _ in range(2))
    scores = []
    for point in points:
        scores += read.learn([point]).outlier_score.tolist()
        read.predict([point]), read.clusters(), read.micro_clusters()
    assert unread.learn(points).outlier_score.tolist() == scores
    assert_same_micro_clusters(read, unread)


@pytest.mark.parametrize("epsilon", [1, None])
def test_ids_neither_shift_nor_go_to_another_place(epsilon):
    model = DenStream(50, epsilon=epsilon, mu=4, beta=0.5)
    model.partial_fit(blobs(200, [(0, 0), (50, 0)], 0.2)[0])
    first, second = model.predict([(0, 0), (50, 0)])
    model.partial_fit(blobs(1000, [(50, 0)], 0.2)[0])
    model.partial_fit(blobs(200, [(50, 0), (0, 50)], 0.2)[0])
    gone, kept, third = DenStream.from_bytes(model.to_bytes()).predict([(0, 0), (50, 0), (0, 50)])
    assert (gone, kept) == (-1, second)
    assert third > max(first, second)


def test_weights_count():
    model = OnlineKMeans(k=1).partial_fit([[0], [10]], sample_weight=[99, 1])
    assert model.clusters()[0].center == pytest.approx([0.1])
    model = DenStream(None, epsilon=5).partial_fit([[0], [10]], sample_weight=[99, 1])
    assert model.micro_clusters().center[0] == pytest.approx([0.1])


CHANGES = {
    DenStream: {
        "half_life": 50,
        "metric": "cosine",
        "scale": "minmax",
        "epsilon": 0.6,
        "n_clusters": 2,
        "max_radius": 1,
        "mu": 500,
        "beta": 0.9,
        "t_max": 5,
        "max_micro_clusters": 10,
        "link": "radii",
        "rules": "halving",
    },
    OnlineKMeans: {"k": 2, "metric": "cosine", "scale": "standard", "init": "first", "fade": True},
}


@pytest.mark.parametrize(("kind", "name"), [(k, name) for k in CHANGES for name in CHANGES[k]])
def test_no_setting_is_ignored(kind, name):
    def result(**change):
        model = kind(**{**({"epsilon": 0.3} if kind is DenStream else {}), **change})
        model.partial_fit(points).predict(points)
        return [cluster.weight for cluster in model.clusters()]

    points = with_noise(*blobs(600), 0.05)[0] * (1, 2)
    assert result() != result(**{name: CHANGES[kind][name]})


def test_every_setting_is_tried_above():
    assert set(DenStreamParams.model_fields) - {"min_points"} <= set(CHANGES[DenStream])
    assert set(KMeansParams.model_fields) <= set(CHANGES[OnlineKMeans])


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({"beta": 0.5, "mu": 2}, r"beta \* mu must exceed 1"),
        ({"rules": "halving"}, "need an epsilon"),
        ({"rules": "halving", "epsilon": 1, "mu": 10}, r"beta \* mu <= 2"),
        ({"min_points": 3}, "only to the halving rules"),
        ({"metric": "cosine", "scale": "standard"}, "never scaled"),
        ({"metric": "haversine", "features": ["a", "b", "c"]}, "two features"),
        ({"features": ["a", "a"]}, "different names"),
        ({"eps": 1}, "eps"),
    ],
)
def test_settings_are_checked_together(settings, rule):
    with pytest.raises(ValueError, match=rule):
        DenStream(**settings)


def test_three_tight_groups_in_384_dimensions():
    points, truth = blobs(300, np.random.default_rng(0).normal(size=(3, 384)), sigma=0.1)
    for metric in ("euclidean", "cosine"):
        assert agreement(truth, DenStream(metric=metric).partial_fit(points).predict(points)) == 1


@pytest.mark.parametrize("init", ["auto", "first"])
def test_centres_start_neither_at_the_origin_nor_together(init):
    model = OnlineKMeans(2, init=init).partial_fit([(1000, 1000), (1010, 1000)] * 50)
    assert [c.center.tolist() for c in model.clusters()] == [[1000, 1000], [1010, 1000]]
    model = OnlineKMeans(3, init=init).partial_fit([[0], [0], [0], [10], [10], [20]])
    assert [c.center.tolist() for c in model.clusters()] == [[0], [10], [20]]


def test_a_late_point_enters_faded():
    model = DenStream(60, epsilon=1).partial_fit([(0, 0), (50, 0)], time=[-1000, -1120])
    assert model.micro_clusters().weight == pytest.approx([1, 0.25])


@pytest.mark.parametrize("epsilon", [1, None])
def test_state_levels_off(epsilon):
    model, sizes = DenStream(None, epsilon=epsilon, max_micro_clusters=200), []
    for start in range(0, 20_000, 5000):
        model.partial_fit([(10 * i, 0) for i in range(start, start + 5000)]).take_events()
        sizes.append(model.nbytes)
        assert len(model.micro_clusters().id) <= 200
    assert max(sizes) <= 1.2 * sizes[0]


def test_an_ordinary_point_is_no_outlier_beside_a_heavy_micro_cluster():
    model = DenStream(None, epsilon=1).partial_fit([(0, 0)] * 1000)
    assert model.score_one((0.1, 0)) < OUTLIER_THRESHOLD
