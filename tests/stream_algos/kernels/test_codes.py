import numba
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from stream_algos import DenStream, OnlineKMeans
from stream_algos.cluster_features import index_centers, new_table, size
from stream_algos.kernels import codes, sketch
from stream_algos.kernels.neighbours import nearest_neighbours
from stream_algos.kmeans.update import nearest_centers

KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: 1.0 * (rng.random(shape) < 0.03),
    "extreme bytes": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "half steps": lambda rng, shape: np.clip(rng.integers(-140, 140, shape) + 0.5, -127, 127),
    "far from the origin": lambda rng, shape: rng.normal(1e6, 1, shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "any size": lambda rng, shape: rng.normal(size=shape) * np.logspace(-9, 9, shape[0])[:, None],
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-101,
    "huge": lambda rng, shape: rng.normal(size=shape) * 4e99,
}


def topics(n, d=100, seed=0):
    """Overlapping groups, no few features of which tell them apart."""
    rng = np.random.default_rng(seed)
    return rng.normal(rng.normal(size=(12, d))[rng.integers(12, size=n)], 1.5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("k", "d"), [(15, 64), (70, 101), (203, 384), (41, codes.WIDEST)])
def test_the_search_finds_what_comparing_with_every_centre_does(kind, k, d):
    rng = np.random.default_rng(k)
    points = rng.permutation(KINDS[kind](rng, (k + 20, d)))
    table = new_table(k + 3, d)
    table.centers[:k], table.state["count"] = points[:k], k
    if k == 70:
        table.gain[:] = rng.uniform(0.5, 2, d)
    index_centers(table)
    halfway = (points[:10] + points[10:20]) / 2 + 1e-7 * (points[:10] - points[10:20])
    rows = np.vstack([points[k - 5 :], halfway])
    expected = np.array([(((points[:k] - x) * table.gain) ** 2).sum(axis=1) for x in rows])
    found, distances2 = nearest_centers(table, rows, False)
    np.testing.assert_allclose(distances2, expected.min(axis=1), rtol=1e-12)
    np.testing.assert_allclose(distances2, expected[np.arange(len(rows)), found], rtol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("forced", [False, True])
def test_neighbours_by_codes_are_those_of_every_pair(kind, forced, monkeypatch):
    rng = np.random.default_rng(0)
    centers, gain = KINDS[kind](rng, (150, 131)).astype(float), rng.choice([0.5, 1], 131)
    if forced:
        monkeypatch.setattr(sketch, "_resolves", lambda made, _: made.unit2 < np.inf)
    assert kind != "normal" or not sketch.sketch_of(centers, gain).blocks.size
    expected = cdist(*[centers * gain] * 2, "sqeuclidean")
    found, distances2 = nearest_neighbours(centers, gain, np.arange(150), 16)
    np.testing.assert_allclose(distances2, np.sort(expected)[:, :16], rtol=1e-12)
    np.testing.assert_allclose(distances2, np.take_along_axis(expected, found, 1), rtol=1e-12)


def test_a_tight_group_is_not_left_to_codes():
    centers = topics(400, 128) + 1e4 * (np.arange(400) % 3)[:, None]
    assert sketch.sketch_of(centers, np.ones(128)).blocks.size


def test_a_point_nearer_than_rounding_can_tell_is_still_decided():
    rng = np.random.default_rng(0)
    table, x = new_table(100, 128), rng.normal(size=128)
    steps = rng.normal(size=(100, 128))
    lengths = 1 + 1e-9 * rng.permutation(100)
    table.centers[:] = x + steps * (lengths / np.linalg.norm(steps, axis=1))[:, None]
    table.state["count"] = 100
    index_centers(table)
    assert nearest_centers(table, x[None], False)[0] == lengths.argmin()


@pytest.mark.parametrize("kind", ["normal", "ties", "any size"])
@pytest.mark.parametrize("fade", [False, True])
def test_looking_ahead_changes_nothing(kind, fade):
    """Points that come one at a time are searched one at a time."""
    rng = np.random.default_rng(0)
    points = rng.permutation(KINDS[kind](rng, (250, 70))).repeat(rng.integers(1, 3, 250), axis=0)
    whole, singly = (OnlineKMeans(20, half_life=10, fade=fade) for _ in range(2))
    for point in points:
        singly.learn_one(point)
    assert whole.partial_fit(points).to_bytes() == singly.to_bytes()
    assert whole.assign(points).tolist() == list(map(singly.predict_one, points))


def test_a_code_stays_within_its_stated_error_as_its_centre_moves():
    model, points = OnlineKMeans(8, init="first"), topics(600)
    for part in np.array_split(points + np.linspace(0, 3, 600)[:, None], 20):
        table = model.partial_fit(part)._table
        estimates = np.empty((4, 8))
        for some in (slice(4), slice(4, 8)):
            error = estimate(table.codes, table.centers[some], table.gain, estimates)
            apart = np.sqrt(np.abs(np.diagonal(estimates[:, some])))  # of its old code and a new
            stated = table.codes.reshape(-1)[32 * (100 + 16) :].view(np.float64)[some]
            assert (apart <= stated + error).all()
            assert (stated < 2.5 * error).all()


@numba.njit
def estimate(stored, points, gain, out):
    return codes.estimate(stored, 0, out.shape[1], points, gain, out)


MODELS = {
    "kmeans": lambda: OnlineKMeans(40, scale="standard", init="first"),
    "fading kmeans": lambda: OnlineKMeans(40, half_life=50, fade=True, init="first"),
    "budget": lambda: DenStream(max_micro_clusters=150, scale="standard"),
    "cosine": lambda: DenStream(300, metric="cosine"),
    "epsilon": lambda: DenStream(200, epsilon=11.5, mu=4, beta=0.5),
}


@pytest.mark.parametrize("name", MODELS)
def test_models_end_the_same_without_codes_and_across_a_restart(name, monkeypatch):
    points = topics(1000)
    model = MODELS[name]().partial_fit(points[:611])
    model = type(model).from_bytes(model.to_bytes()).partial_fit(points[611:])
    assert model._table.codes.size
    assert size(model._table) >= codes.FEWEST
    monkeypatch.setattr(codes, "WIDEST", 0)
    plain = MODELS[name]().partial_fit(points)
    assert not plain._table.codes.size
    assert model.to_bytes() == plain.to_bytes()
    np.testing.assert_array_equal(model.assign(topics(200)), plain.assign(topics(200)))
