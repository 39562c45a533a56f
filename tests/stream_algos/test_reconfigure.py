"""Parameters that change on a model that has begun to learn."""

import numpy as np
import pytest

from stream_algos import DenStream, OnlineKMeans
from tests.stream_algos.streams import blobs

PLACES = [(0, 0), (30, 0), (0, 200), (30, 200)]
POINTS = blobs(3000, PLACES)[0]


def test_a_lower_k_merges_by_wards_criterion_and_the_heavier_keeps_its_id():
    model = OnlineKMeans(3, init="first")
    model.partial_fit([[0], [10], [100]], sample_weight=[1, 3, 1]).reconfigure(k=2)
    found = [(c.id, c.center[0], c.weight, c.radius**2) for c in model.clusters()]
    np.testing.assert_allclose(found, [(1, 7.5, 4, 18.75), (2, 100, 1, 0)])
    assert model.predict([[0], [99]]).tolist() == [1, 2]
    model.reconfigure(k=3)
    assert model.learn([[-500]]).tolist() == [3]  # an id is never used twice


def test_a_higher_k_takes_effect_at_once_and_old_ids_stay_in_their_place():
    model = OnlineKMeans(2).partial_fit(POINTS)
    before = model.predict(PLACES)
    model.reconfigure(k=4)
    after = model.predict(PLACES)
    assert sorted(after) == [0, 1, 2, 3]
    assert (after == before).sum() == 2
    assert sum(c.weight for c in model.clusters()) == pytest.approx(3000)


def test_one_centre_has_no_sample_and_grows_from_new_points():
    model = OnlineKMeans(1).partial_fit(POINTS)
    model.reconfigure(k=4)
    assert sorted(model.partial_fit(POINTS[:600]).predict(PLACES)) == [0, 1, 2, 3]


@pytest.mark.parametrize("epsilon", [None, 0.7])
def test_the_budget_changes_and_the_ids_stay(epsilon):
    model = DenStream(epsilon=epsilon, max_micro_clusters=400).partial_fit(POINTS)
    before = model.predict(PLACES).tolist()
    assert sorted(before) == [0, 1, 2, 3]
    assert len(model.micro_clusters().id) > 40
    model.reconfigure(max_micro_clusters=40)
    assert len(model.micro_clusters().id) <= 40
    assert model.predict(PLACES).tolist() == before
    model.reconfigure(max_micro_clusters=300)
    assert len(model.partial_fit(POINTS).micro_clusters().id) > 40
    assert model.predict(PLACES).tolist() == before


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [(OnlineKMeans, "k", [1, 2, 5, 20, 40]), (DenStream, "max_micro_clusters", [2, 3, 20, 90])],
)
def test_any_changes_with_any_restarts_give_the_same_bytes(kind, name, values, seed):
    rng = np.random.default_rng(seed)
    whole, restarted = (kind(half_life=500, scale="standard") for _ in range(2))
    for size in rng.choice([0, 1, 7, 100, 900], 8):
        points, change = rng.choice(POINTS, size), {name: int(rng.choice(values))}
        whole.partial_fit(points).reconfigure(**change)
        for piece in np.array_split(points, 3):
            restarted = kind.from_bytes(restarted.partial_fit(piece).to_bytes())
        restarted.reconfigure(**change)
        restarted = kind.from_bytes(restarted.to_bytes())
        assert restarted.to_bytes() == whole.to_bytes()


def test_other_changes_are_refused():
    model = OnlineKMeans(2)
    with pytest.raises(ValueError, match="init cannot change; only k can"):
        model.reconfigure(init="first")
    with pytest.raises(ValueError, match="greater than or equal to 1"):
        model.reconfigure(k=0)
    assert model.params.k == 2
