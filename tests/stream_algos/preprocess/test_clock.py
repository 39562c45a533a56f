import numpy as np
import pytest

from stream_algos import DenStream, OnlineKMeans
from stream_algos.params import StreamParams
from stream_algos.preprocess.stage import Preprocessor
from tests.stream_algos.streams import blobs

BUSY = list(range(10))


@pytest.mark.parametrize(
    ("times", "believed"),
    [
        ([*BUSY, 500, 10], [*BUSY, 9, 10]),
        ([*BUSY, 29, -500], [*BUSY, 29, -500]),
        ([*BUSY, *[500] * 7, 10, 500], [*BUSY, *[9] * 7, 10, 10]),
        ([*BUSY, *range(500, 509)], [*BUSY, *[9] * 7, 507, 508]),
        ([0, 500, 1], [0, 0, 1]),
        ([0, 100, 200, 300, 400], [0, 0, 200, 300, 400]),
    ],
    ids=["slip", "near or late", "seven slips", "jump", "young", "sparse"],
)
def test_the_times_that_are_believed(times, believed):
    stage = Preprocessor(StreamParams(half_life=10))
    assert stage.learn(np.ones((len(times), 1)), time=times).times.tolist() == believed
    assert stage.clock == max(believed)


@pytest.mark.parametrize(
    ("times", "clock", "shift"),
    [
        ([500, 0, 1, 2], 2, 499),
        ([500, 0, 100, 200, 300], 100, 400),
        ([500, 0, 501, 1, 2], 501, 0),
        ([500, 501, 0, 1, 2], 501, 0),
        ([500, 400, 300, 200], 500, 0),
    ],
    ids=["first ahead", "then sparse", "one late", "confirmed", "newest first"],
)
def test_the_next_two_points_judge_the_first(times, clock, shift):
    whole, single = (Preprocessor(StreamParams(half_life=10)) for _ in range(2))
    believed = whole.learn(np.ones((len(times), 1)), time=times).times.tolist()
    assert [single.learn([[1]], time=[time]).times[0] for time in times] == believed
    assert (whole.clock, whole.shift) == (single.clock, single.shift) == (clock, shift)


def test_a_first_point_far_ahead_leaves_the_others_their_weight():
    points, times = blobs(600)[0], np.arange(600.0)
    sound = DenStream(half_life=100).partial_fit(points, time=times)
    slipped = DenStream(half_life=100).partial_fit(points, time=np.r_[28_800, times[1:]])
    expected, found = sound.micro_clusters(), slipped.micro_clusters()
    assert found.weight.sum() == pytest.approx(expected.weight.sum(), abs=0.1)
    assert found.created.max() == expected.created.max()
    assert (
        len(set(slipped.predict(points[-100:])) - {-1})
        == len(set(sound.predict(points[-100:])) - {-1})
        > 1
    )


def test_without_fading_every_time_is_believed():
    stage = Preprocessor(StreamParams(half_life=None))
    assert stage.learn([[1], [1]], time=[0, 1e9]).times.tolist() == [0, 1e9]


@pytest.mark.parametrize("kind", [DenStream, OnlineKMeans])
def test_batching_and_snapshots_change_nothing(kind):
    rng, points = np.random.default_rng(0), blobs(300)[0]
    times = np.arange(300) + 1000 * (np.arange(300) > 150) + 5000 * (rng.random(300) < 0.1)
    whole, parts = (kind(half_life=50, scale="standard") for _ in range(2))
    whole.partial_fit(points, time=times)
    for rows in np.array_split(np.arange(300), 100):
        parts = kind.from_bytes(parts.partial_fit(points[rows], time=times[rows]).to_bytes())
    assert parts.to_bytes() == whole.to_bytes()
    assert 1290 < whole.preprocessor.clock < 1300
