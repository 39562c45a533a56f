"""A calm stream is seldom regrouped, and a change is still seen within a half-life or two."""

import numpy as np
import pytest

from stream_algos import DenStream
from tests.stream_algos.streams import agreement, blobs, with_noise

HALF_LIFE, CALM = 200, 10_000
CENTERS = 20.0 * np.eye(6)[:4]


def calm_model(seed):
    points = with_noise(*blobs(CALM + seed * HALF_LIFE, CENTERS, seed=seed), 0.03)[0]
    model = DenStream(HALF_LIFE).partial_fit(points)
    assert len(model.clusters()) == 4
    model.take_events()
    return model


def test_a_calm_stream_refreshes_at_few_of_its_looks_and_keeps_its_labels():
    model, (points, truth) = calm_model(0), with_noise(*blobs(5 * CALM, CENTERS, seed=9), 0.03)
    labels, stale = [], []
    for piece in points.reshape(-1, HALF_LIFE, 6):
        labels += model.learn(piece).cluster.tolist()
        stale.append(model.stale // HALF_LIFE)
    assert max(stale) == 15
    assert stale.count(0) <= 0.12 * len(stale)
    assert agreement(truth, np.array(labels)) > 0.99
    assert not model.take_events()


@pytest.mark.parametrize("seed", range(5))
def test_a_new_cluster_is_born_at_the_next_look(seed):
    model = calm_model(seed)
    centers = np.vstack([CENTERS, CENTERS, 20.0 * np.eye(6)[5]])
    start = model.seen
    (event,) = model.partial_fit(blobs(3 * HALF_LIFE, centers, seed=seed)[0]).take_events()
    assert event.type == "born"
    assert event.seq < start + 1.25 * HALF_LIFE


@pytest.mark.parametrize("seed", range(3))
def test_a_topic_that_parts_in_two_splits_though_its_radius_hardly_grows(seed):
    rng = np.random.default_rng(seed)
    topics, way = rng.normal(size=(4, 96)), rng.normal(size=96) / 96**0.5
    truth = rng.integers(4, size=13_000)
    gap = np.clip(np.arange(len(truth)) / 2400 - 3.5, 0, 1) * (truth == 0)
    points = rng.normal(topics[truth], 0.7) + np.outer(6 * gap * rng.choice([-1, 1], len(gap)), way)
    assert len(DenStream(300, "cosine").partial_fit(points).clusters()) == 5


@pytest.mark.parametrize("seed", range(5))
def test_a_small_burst_is_seen_among_much_noise(seed):
    points = with_noise(*blobs(30_000, CENTERS, seed=seed), 0.05)[0]
    model = DenStream(2000).partial_fit(points[:26_000])
    model.take_events()
    points[26_000:26_200:10] = blobs(20, [np.full(6, -10.0)], seed=seed)[0]
    events = model.partial_fit(points[26_000:]).take_events()
    assert events[0].type == "born"
    assert events[0].seq < 28_200


@pytest.mark.parametrize("seed", range(5))
def test_a_cluster_that_stops_dies_as_soon_as_if_every_look_were_a_refresh(seed):
    model, eager = calm_model(seed), calm_model(seed)
    points = blobs(8 * HALF_LIFE, CENTERS[:3], seed=seed)[0]
    model.partial_fit(points)
    for point in points:
        eager.learn(point[None], refresh=eager.seen % HALF_LIFE == 0)
    (ours,), (theirs,) = model.take_events(), eager.take_events()
    assert (ours.type, ours.cluster) == ("died", theirs.cluster)
    assert ours.seq <= theirs.seq + HALF_LIFE


@pytest.mark.parametrize("seed", range(5))
def test_a_cluster_that_parts_slowly_splits_long_before_sixteen_looks(seed):
    model = calm_model(seed)
    points, truth = blobs(6 * HALF_LIFE, CENTERS, seed=seed)
    gap = np.minimum(np.arange(len(points)) / (2 * HALF_LIFE), 1) * 7
    points[:, 5] += (truth == 0) * gap * (-1) ** np.arange(len(points))
    assert len(model.partial_fit(points).clusters()) == 5


def test_looks_do_not_depend_on_batches_or_restarts():
    points = with_noise(*blobs(6000, CENTERS), 0.03)[0]
    pieces = DenStream(HALF_LIFE)
    for piece in np.array_split(points, 7):
        pieces = DenStream.from_bytes(pieces.partial_fit(piece).to_bytes())
    assert pieces.stale > HALF_LIFE
    assert pieces.to_bytes() == DenStream(HALF_LIFE).partial_fit(points).to_bytes()
