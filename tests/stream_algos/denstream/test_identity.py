"""Cluster ids last, and events say what happened."""

import numpy as np
import pytest

from stream_algos import DEFAULT_HALF_LIFE, DenStream, Event
from stream_algos.denstream.identity import carry_ids
from stream_algos.denstream.macro import Summary
from stream_algos.denstream.places import remember
from tests.stream_algos.streams import CORNERS, blobs, topics


def feed(model, points, refreshes):
    for piece in np.array_split(points, max(refreshes, 1)):
        model.learn(piece, refresh=refreshes > 0, labels=False)


@pytest.mark.parametrize(
    ("d", "half_life", "n", "refreshes"),
    [
        (2, DEFAULT_HALF_LIFE, 200_000, 100),
        (2, 2000, 200_000, 0),
        (2, 200, 30_000, 0),
        (16, 5000, 50_000, 20),
    ],
)
def test_a_stationary_stream_has_no_events(d, half_life, n, refreshes):
    points, _ = blobs(n, 15 * np.eye(max(d, 3), d)[:3])
    model = DenStream(half_life).partial_fit(points[:1000])
    model.take_events()
    feed(model, points[1000:], refreshes)
    assert model.take_events() == []
    assert len(model.clusters()) == 3


@pytest.mark.parametrize("refreshes", [0, 150])
def test_drifting_blobs_keep_their_ids(refreshes):
    points, _ = blobs(20_000)
    model = DenStream(300).partial_fit(points[:1000])
    before = model.predict(CORNERS)
    model.take_events()
    feed(model, points + np.linspace(0, 40, len(points))[:, None], refreshes)
    assert model.predict(np.add(CORNERS, 39.5)).tolist() == before.tolist()
    assert model.take_events() == []


def script(seed):
    """Beside a steady blob another is born, sheds a third of itself, takes it back, and dies."""
    rng = np.random.default_rng(seed)
    apart = np.interp(np.arange(30_000), [6000, 12_000, 15_000, 21_000], [0, 12, 12, 0])
    role = rng.choice(3, len(apart), p=[0.4, 0.4, 0.2])
    role[:3000] = role[24_000:] = 0
    places = np.column_stack([30.0 * (role > 0), apart * (role == 2)])
    return places + rng.normal(size=places.shape)


LIFE = [("born", 0, ()), ("born", 1, ()), ("split", 1, (2,)), ("merged", 1, (2,)), ("died", 1, ())]


@pytest.mark.parametrize("refreshes", [0, 200])
@pytest.mark.parametrize("seed", range(5))
def test_a_scripted_life_gives_exactly_its_events(refreshes, seed):
    model = DenStream(500)
    feed(model, script(seed), refreshes)
    assert [event[1:4] for event in model.take_events()] == LIFE


def test_a_cluster_at_the_threshold_does_not_flicker():
    points, _ = blobs(20_000, [(0, 0)])
    points[::40] = points[::40] * 0.1 + 50  # its weight swings about mu
    model = DenStream(200)
    feed(model, points, 300)
    assert [event.type for event in model.take_events()] == ["born", "born"]


def test_events_wait_to_be_taken_also_across_a_restart():
    model = DenStream().partial_fit([(0, 0)] * 8)
    restored = DenStream.from_bytes(model.to_bytes())
    assert (
        restored.take_events()
        == model.take_events()
        == [Event(7, "born", 0, (), pytest.approx(8, rel=1e-3))]
    )
    assert model.take_events() == []


@pytest.mark.parametrize("epsilon", [None, 0.8])
def test_a_new_half_life_keeps_ids_and_weights_and_then_applies(epsilon):
    model = DenStream(None, epsilon=epsilon).partial_fit(blobs(3000)[0])
    ids, weights = model.predict(CORNERS), model.micro_clusters().weight
    model.set_half_life(100)
    assert (model.micro_clusters().weight == weights).all()
    model.partial_fit(blobs(2000, CORNERS[:2])[0])
    assert model.predict(CORNERS).tolist() == [*ids[:2], -1]
    assert model.micro_clusters().weight.sum() < 145


def test_the_heavier_side_keeps_the_id():
    weights = np.array([1.0, 5, 2, 9, 4])
    before, groups = np.array([3, 3, 4, 6, -1]), np.array([0, 1, 2, 2, 3])
    living, fresh = {3: 6, 4: 2, 5: 7, 6: 9}, iter([10, 11])
    ids, events = carry_ids(before, groups, weights, np.ones(5), living, lambda _: next(fresh), 99)
    assert ids.tolist() == [11, 3, 6, 10]
    assert set(events) == {
        Event(99, "died", 5, (), 7),
        Event(99, "merged", 6, (4,), 11),
        Event(99, "born", 10, (), 4),
        Event(99, "split", 3, (11,), 5),
    }


@pytest.mark.parametrize("seed", range(6))
def test_a_cluster_that_appears_in_empty_space_is_born(seed):
    model = DenStream(1000).partial_fit(blobs(4000, seed=seed)[0])
    model.take_events()
    feed(model, blobs(400, [*CORNERS, (12, 12 + seed)], seed=seed + 9)[0], 40)
    assert [event.type for event in model.take_events()] == ["born"]


def test_a_new_topic_is_born():
    rng = np.random.default_rng(0)
    rows, _ = topics(rng, 4500, 15, 96)
    new = topics(rng, 100, 1, 96)[0]
    model = DenStream(metric="cosine").partial_fit(rows[:4000])
    old = model.predict(rows[:15])
    model.take_events()
    feed(model, rng.permutation(np.vstack([rows[4000:], new])), 3)
    [event] = model.take_events()
    assert event.type == "born"
    assert np.mean(model.predict(new) == event.cluster) > 0.8
    assert model.predict(rows[:15]).tolist() == old.tolist()


def test_a_cluster_that_returns_takes_its_id_again():
    model = DenStream(100).partial_fit(blobs(600)[0])
    ids = model.predict(CORNERS).tolist()
    for seed in range(1, 4):
        model.partial_fit(blobs(2000, CORNERS[:1], seed=seed)[0])
        assert model.predict(CORNERS).tolist() == [ids[0], -1, -1]
        assert model.known_ids() >= set(ids)
        model = DenStream.from_bytes(model.to_bytes()).partial_fit(blobs(600, seed=seed)[0])
        assert model.predict(CORNERS).tolist() == ids


@pytest.mark.parametrize(
    ("weight", "radius", "kept"),
    [
        (10, 1.5, False),
        (4, 1, True),
        (21, 17, True),
        (6, 0.05, True),
        (40, 5, False),
        (8, 0.2, False),
    ],
)
def test_a_place_stays_when_its_cluster_changes_size_with_no_weight_to_show(weight, radius, kept):
    def at(x, weight, radius):
        return Summary(np.array([7]), np.array([[x]]), np.array([weight]), np.array([radius]))

    assert remember(at(0.0, 10.0, 1.0), at(3.0, weight, float(radius))).means[0, 0] == 3 * (
        not kept
    )
