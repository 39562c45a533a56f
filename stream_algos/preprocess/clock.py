"""Keeps a few points with a wrong time, such as from a time zone slip, from ageing a whole stream.

A point more than LEAP half-lives ahead of the clock is learnt at the clock's time, unless enough
points in a row are that far ahead: more than have come on time since the clock last jumped, and at
most WITNESSES. So a busy stream needs WITNESSES, and one whose points all lie far apart needs one.
"""

import numpy as np

from stream_algos.kernels.jit import lean_kernel
from stream_algos.validation import Floats

LEAP = 2.0
WITNESSES = 8

# The entries of a clock.
NOW, _ON_TIME, _AHEAD = range(3)


def start_clock(time: float) -> Floats:
    """The clock of a stream whose first point has this time."""
    return np.array([time, 0.0, 0.0])


@lean_kernel
def follow_times(clock: Floats, times: Floats, half_life: float, believed: Floats) -> None:
    """Advance the clock over `times`, and write the time at which each point is to be learnt."""
    for i in range(len(times)):
        believed[i] = times[i]
        if times[i] <= clock[NOW] + LEAP * half_life:
            clock[_ON_TIME], clock[_AHEAD] = min(clock[_ON_TIME] + 1, WITNESSES - 1), 0
        elif clock[_AHEAD] < clock[_ON_TIME]:
            clock[_AHEAD] += 1
            believed[i] = clock[NOW]
        else:
            clock[_ON_TIME] = clock[_AHEAD] = 0
        clock[NOW] = max(clock[NOW], believed[i])
