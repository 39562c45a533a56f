"""Where in the log a seq or a time is, and how much of the log retention keeps."""

import math

import msgspec

from service.settings import Retention
from service.streams.log.entries import Aged, Entry, Erase, Points

SEGMENT_BYTES = 1 << 18
SEGMENT_ENTRIES = 512
_ERASE_BYTES = 64  # that an Erase counts as, since it is soon purged and must push no point out


class Segment(msgspec.Struct, array_like=True):
    """A run of entries that is read as one."""

    position: int
    seq: int
    entries: int = 0
    points: int = 0
    size: int = 0
    earliest: float | None = None
    latest: float | None = None

    @property
    def end(self) -> int:
        """The seq after its last point."""
        return self.seq + self.points


class LogIndex(msgspec.Struct):
    segments: list[Segment] = msgspec.field(default_factory=lambda: [Segment(1, 0)])
    size: int = 0  # of all the segments
    first: int = 0  # the oldest seq that retention keeps
    dropped_until: float | None = None  # the latest time in a segment that is no longer listed

    @property
    def needed_from(self) -> int:
        """The oldest position that a window may read."""
        return self.segments[0].position

    @property
    def head(self) -> int:
        """The position of the last entry."""
        return self.segments[-1].position + self.segments[-1].entries - 1

    @property
    def earliest(self) -> float | None:
        """No point in the segments is from before this time."""
        return min((s.earliest for s in self.segments if s.earliest is not None), default=None)

    def add(self, entry: Entry, size: int, retention: Retention) -> None:
        """Note the next entry of the log, and apply retention."""
        if isinstance(entry, Erase):
            size = min(size, _ERASE_BYTES)
            if entry.aged:
                self._age(entry.aged)
        last = self.segments[-1]
        if last.size >= SEGMENT_BYTES or last.entries >= SEGMENT_ENTRIES:
            last = Segment(last.position + last.entries, last.end)
            self.segments.append(last)
        last.entries += 1
        last.size += size
        self.size += size
        if isinstance(entry, Points):
            last.points += entry.count
            if last.earliest is None or entry.earliest < last.earliest:
                last.earliest = entry.earliest
            last.latest = later(last.latest, entry.latest)
        self._retain(retention)

    def _age(self, aged: Aged) -> None:
        self.first = max(self.first, aged.first)
        self.dropped_until = later(self.dropped_until, aged.until)
        for i, old in enumerate(self.segments):
            if old.end <= aged.seen and old.earliest is not None:
                earliest = None if aged.earliest is None else max(old.earliest, aged.earliest)
                self.segments[i] = msgspec.structs.replace(old, earliest=earliest)

    def _retain(self, retention: Retention) -> None:
        self.first = max(self.first, self.segments[-1].end - retention.points)
        while True:
            oldest, excess = self.segments[0], self.size - retention.bytes
            if excess > 0:  # a segment's points count as equal in size
                dropped = math.ceil(oldest.points * min(1, excess / oldest.size))
                self.first = max(self.first, oldest.seq + dropped)
            if self.first < oldest.end or len(self.segments) == 1:
                return
            self.dropped_until = later(self.dropped_until, oldest.latest)
            self.size -= self.segments.pop(0).size


def later(one: float | None, other: float | None) -> float | None:
    return other if one is None or (other is not None and other > one) else one
