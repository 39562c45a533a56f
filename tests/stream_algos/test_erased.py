import numpy as np
import pytest

from stream_algos import DenStream, OnlineKMeans
from stream_algos.erased import Erased
from tests.faults.traces import traces
from tests.stream_algos.streams import blobs


@pytest.mark.parametrize("seed", range(10))
def test_copies_are_those_that_a_plain_comparison_finds(seed):
    rng = np.random.default_rng(seed)
    rows, points = (rng.integers(-2, 3, (n, 4)).astype(float) for n in (seed * 3, 300))
    rows[rng.random(rows.shape) < 0.2] = points[:30, 0] = np.nan
    given = rows[~np.isnan(rows).all(axis=1)]
    expected = ((given == points[:, None]) | np.isnan(given)).all(axis=2).any(axis=1)
    assert Erased(rows).among(points * (1 + 2e-16)).tolist() == expected.tolist()
    assert Erased(rows).has(0, points[:, 0]).tolist() == np.isin(points[:, 0], rows[:, 0]).tolist()


@pytest.mark.parametrize(
    ("kind", "params"),
    [(DenStream, {}), (DenStream, {"epsilon": 0.3, "link": "epsilon"}), (OnlineKMeans, {"k": 20})],
)
@pytest.mark.parametrize("count", [3, 40, 400])
def test_a_model_keeps_no_copy_and_goes_on_as_its_stored_state_does(kind, params, count):
    points = blobs(count + 300)[0]
    points[count - 1] += 1000.123
    model = kind(scale="minmax", missing="mean", **params).partial_fit(points[:count])
    gone = points[[0, *range(count // 10, count)]]
    assert traces(model.to_bytes(), gone[-1].tolist())
    model.erase(model.preprocessor.erase(gone))
    assert traces(model.to_bytes(), gone.ravel().tolist()) == []
    copy = kind.from_bytes(model.to_bytes())
    assert (
        copy.partial_fit(points[count:]).to_bytes() == model.partial_fit(points[count:]).to_bytes()
    )
