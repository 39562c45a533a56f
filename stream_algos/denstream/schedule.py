"""When DenStream refreshes of its own accord. It depends on the points alone."""

import math
from dataclasses import dataclass

from stream_algos.cluster_features import NEVER

SHORTEST, LONGEST = 8, 32_768
"""Bounds on the number of points between two refreshes."""
YOUNG_POINTS = 1000
"""A young stream refreshes when it has grown by half, and beyond this size when it has doubled."""
IDLE_HALF_LIVES = 4
"""After a silence of this many half-lives, a stream is young again."""


@dataclass(slots=True)
class Schedule:
    """The next refresh comes after `count` points in all, or before the first point at `time`."""

    count: int = SHORTEST
    time: float = -NEVER
    since: int = 0

    def plan(
        self, seen: int, clock: float, next_time: float, half_life: float | None, timed: bool
    ) -> None:
        """Set the next refresh, no more than a half-life after the time `next_time`."""
        self.time, longest = NEVER, float(LONGEST)
        if half_life and timed:
            self.time = max(next_time + half_life, math.nextafter(next_time, math.inf))
            if next_time - clock > IDLE_HALF_LIVES * half_life:
                self.since = seen
        elif half_life:
            longest = min(longest, half_life)
        age = seen - self.since
        self.count = seen + max(int(min(age / 2 if age < YOUNG_POINTS else age, longest)), SHORTEST)
