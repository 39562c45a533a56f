"""The one order in which a fleet tells of its members' events, or of their incidents.

It holds only their numbers. The records stay with the members, so no point is copied here.
"""

from bisect import bisect
from collections.abc import Iterator

import msgspec

from service.streams.log.entries import Noted
from shoal import limits


class Run(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A member's `count` steps after its step `done` have the places after `cursor`."""

    cursor: int
    name: str
    incarnation: str
    done: int
    count: int


class Feed(msgspec.Struct):
    runs: list[Run] = []
    latest: int = 0
    reached: dict[str, int] = {}  # each member's steps so far, by incarnation

    @property
    def dropped(self) -> int:
        """The last place that is no longer kept."""
        return self.runs[0].cursor if self.runs else self.latest

    def add(self, noted: Noted) -> None:
        """Replicas may note the same steps. Each keeps the place that it got first."""
        for name, incarnation, steps in noted.members:
            if steps > (done := self.reached.get(incarnation, 0)):
                self.runs.append(Run(self.latest, name, incarnation, done, steps - done))
                self.latest += steps - done
                self.reached[incarnation] = steps
        for incarnation in noted.gone:
            self.reached.pop(incarnation, None)
        del self.runs[: -limits.FEED_RUNS]

    def after(self, cursor: int, most: int) -> Iterator[Run]:
        """The runs of the next `most` places, cut to fit."""
        start, end = max(bisect(self.runs, cursor, key=lambda r: r.cursor) - 1, 0), cursor + most
        for run in self.runs[start : start + most]:
            first, last = max(cursor, run.cursor), min(end, run.cursor + run.count)
            if first < last:
                done = run.done + first - run.cursor
                yield Run(first, run.name, run.incarnation, done, last - first)
