import numpy as np
import pytest

from stream_algos.params import StreamParams
from stream_algos.preprocess.stage import Preprocessor
from stream_algos.serialization import pack, unpack


def stage_of(method):
    return Preprocessor(StreamParams(missing=method))


def groups(n):
    """Three groups, told apart by any of three features of unlike units."""
    rng = np.random.default_rng(0)
    return (10 * (np.arange(n) % 3)[:, None] + rng.normal(size=(n, 3))) * [1, 1e4, 1e-3]


def with_gaps(rows):
    holed = rows.copy()
    holed[np.arange(30, len(rows), 4), np.arange(30, len(rows), 4) // 12 % 3] = np.nan
    return holed


def test_a_gap_is_filled_from_the_points_own_group():
    rows = groups(1500)
    filled = stage_of("nearest").learn(with_gaps(rows)).rows
    assert np.abs((filled - rows) / [1, 1e4, 1e-3]).max() < 5


@pytest.mark.parametrize("method", ["mean", "nearest"])
def test_a_wild_value_does_not_count(method):
    rows = groups(200)
    rows[100, 0] = 4294967295
    rows = np.vstack([rows, [np.nan, *rows[100, 1:]]])
    assert stage_of(method).learn(rows).rows[-1, 0] == pytest.approx(10, abs=2)


@pytest.mark.parametrize("method", ["mean", "nearest"])
def test_old_values_are_forgotten_but_outlast_a_dead_sensor(method):
    stage = stage_of(method)
    stage.learn([[0, 1]] * 5000 + [[0, 7]] * 600)
    assert set(stage.learn([[0, np.nan]] * 1000).rows[:, 1]) == {7}


@pytest.mark.parametrize("method", ["mean", "nearest"])
def test_filling_depends_on_neither_batching_nor_snapshots(method):
    rows = with_gaps(groups(1800))
    rows[700:1400, 1] = np.nan
    stage, parts = stage_of(method), []
    for part in np.split(rows, [1, 2, 100, 255, 257, 900, 901, 1500]):
        parts.append(stage.learn(part).rows)
        stage = Preprocessor.load(unpack(pack(*stage.dump())))
    assert np.array_equal(np.vstack(parts), stage_of(method).learn(rows).rows)
