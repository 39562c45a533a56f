"""Keeps a few points with a wrong time, such as from a time zone slip, from ageing a whole stream.

A point more than LEAP half-lives ahead of the clock is learnt at the clock's time, unless enough
points in a row are that far ahead: more than have come on time since the clock last jumped, and at
most WITNESSES. So a busy stream needs WITNESSES, and one whose points all lie far apart needs one.

The first point has no clock to be held against. If the next two agree that it was that far ahead,
the clock goes back to them. A model's time never does, so it runs SHIFT ahead from then on.
"""

import numpy as np

from stream_algos.kernels.jit import lean_kernel
from stream_algos.validation import Floats

LEAP = 2.0
WITNESSES = 8
JUDGE = 2
"""The number of the point at which the first one is judged."""

# The entries of a clock.
NOW, _ON_TIME, _AHEAD, _COUNT, _SECOND, SHIFT = range(6)


def start_clock(time: float, seen: int = 0) -> Floats:
    """The clock of a stream whose first point has this time, or whose `seen` all came on time."""
    return np.array([time, min(seen, WITNESSES - 1), 0.0, JUDGE + 1 if seen else 0, 0.0, 0.0])


@lean_kernel
def follow_times(clock: Floats, times: Floats, half_life: float, believed: Floats) -> None:
    """Advance the clock over `times`, and write the time at which each point is to be learnt."""
    leap = LEAP * half_life
    for i in range(len(times)):
        believed[i] = times[i]
        if clock[_COUNT] <= JUDGE:
            later = max(clock[_SECOND], times[i])
            if clock[_COUNT] == JUDGE and later - leap <= times[i] and later + leap < clock[NOW]:
                clock[SHIFT], clock[NOW], clock[_ON_TIME] = clock[NOW] - later, later, 1
            clock[_SECOND] = times[i] if clock[_COUNT] == 1 else 0.0
            clock[_COUNT] += 1
        if times[i] <= clock[NOW] + leap:
            clock[_ON_TIME], clock[_AHEAD] = min(clock[_ON_TIME] + 1, WITNESSES - 1), 0
        elif clock[_AHEAD] < clock[_ON_TIME]:
            clock[_AHEAD] += 1
            believed[i] = clock[NOW]
        else:
            clock[_ON_TIME] = clock[_AHEAD] = 0
        clock[NOW] = max(clock[NOW], believed[i])
