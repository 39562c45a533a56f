"""Where frames are made, and which are kept."""

import numpy as np
import pytest

from service.streams.fold.history import Frame, History
from shoal import limits
from stream_algos import Cluster


def history_of(times, d=2):
    history = History()
    for seen, time in enumerate(times):
        history.add(Frame.of(seen, time, [Cluster(0, np.zeros(d), 1.0, 1.0)], {}, False))
    return history


def test_gaps_grow_with_age_and_the_first_frame_stays():
    times = np.array([frame.time for frame in history_of(np.arange(0, 3e6, 600)).frames])
    assert (len(times), times[0], times[-1]) == (limits.FRAMES, 0, 3e6 - 600)
    assert (np.diff(times) <= np.maximum(600, 0.03 * (times[-1] - times[1:]))).all()


def test_wide_frames_are_fewer():
    history = history_of(np.arange(200.0), d=8000)
    assert 0.9 < sum(len(frame.centers) for frame in history.frames) / limits.HISTORY_BYTES <= 1


def test_frames_are_planned_four_times_a_half_life():
    assert list(History().plan(0, np.arange(1200) / 20, 40)) == [500, 700, 900, 1100]


@pytest.mark.parametrize("half_life", [None, 5000])
def test_the_plan_does_not_depend_on_batching(half_life):
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.exponential(9, 5000)) - rng.exponential(300, 5000)
    whole, history = list(History().plan(0, times, half_life)), History()
    assert len(whole) > 10
    assert whole == [
        n for i in range(0, 5000, 7) for n in history.plan(i, times[i : i + 7], half_life)
    ]
