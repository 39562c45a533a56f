"""When DenStream looks at its clusters of its own accord. It depends on the points alone."""

import math
from dataclasses import dataclass

from stream_algos.cluster_features import NEVER

SHORTEST, LONGEST = 8, 32_768
"""Bounds on the number of points between two looks."""
YOUNG_POINTS = 1000
"""A young stream refreshes when it has grown by half, and beyond this size when it has doubled."""
IDLE_HALF_LIVES = 4
"""After a silence of this many half-lives, a stream is young again."""
MOST_LOOKS = 16
"""One look in this many is a refresh, however calm the stream."""
CALM = 0.02
"""A refresh that relabels under this share of the weight doubles the looks until the next."""


@dataclass(slots=True)
class Schedule:
    """The next look comes after `count` points in all, or before the first point at `time`."""

    count: int = SHORTEST
    time: float = -NEVER
    since: int = 0  # the count at which the stream was last young
    looked: int = 0  # and that of the last look
    passed: int = 0  # looks since the last refresh
    patience: int = 1  # the look of this number is a refresh

    def plan(
        self, seen: int, clock: float, next_time: float, half_life: float | None, timed: bool
    ) -> None:
        """Set the next look, no more than a half-life after the time `next_time`."""
        self.time, self.looked, longest = NEVER, seen, math.inf
        if half_life and timed:
            self.time = max(next_time + half_life, math.nextafter(next_time, math.inf))
            if next_time - clock > IDLE_HALF_LIVES * half_life:
                self.since = seen
        elif half_life:
            longest = half_life
        self.count = seen + max(int(min(self._growth(seen), longest)), SHORTEST)

    def insists(self, seen: int, refreshed: int) -> bool:
        """Whether a look now is a refresh in any case, if the last was at the count `refreshed`."""
        return self.passed >= self.patience or seen - refreshed >= self._growth(refreshed)

    def note_change(self) -> None:
        """Insist on this look and the next, since what has begun may take a while to show."""
        self.passed = self.patience = 0

    def note_refresh(self, relabelled: float, clusters: int) -> None:
        """Follow a refresh that gave this share of the weight another label.

        A lone cluster keeps its label however near it is to splitting, so it shows no calm.
        """
        if relabelled >= CALM or clusters < 2:
            self.patience = max(self.patience // 4, 1)
        else:
            self.patience = min(max(self.patience, 2 * self.passed, 1), MOST_LOOKS)
        self.passed = 0

    def _growth(self, seen: int) -> int:
        """The number of points after `seen` that are enough to show more than those before."""
        age = seen - self.since
        return min(age // 2 if age < YOUNG_POINTS else age, LONGEST)
