"""Frames of a stream's clusters, thinned with age as in CluStream's pyramidal time frame.

Each refresh gives a frame. Live traffic has many; for a backfill, the history asks for its own.
"""

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Self

import msgspec
import numpy as np

from shoal import limits
from shoal.points.table import Floats
from stream_algos import Cluster, erased
from stream_algos.preprocess.clock import LEAP, follow_times, start_clock
from stream_algos.validation import check_times

PER_HALF_LIFE = 4
"""Frames are asked for this often in a half-life, if that is a duration,"""
FEWEST_POINTS = 32
"""but not for fewer new points than this."""
SECONDS, GROWTH, MOST_POINTS = 60.0, 1 / 8, 16_384
"""They are also asked for after this long, once the stream has grown by a share or a count."""
YOUNG = 500
"""Up to this count the model refreshes often enough, and each refresh may change its ids."""
SLIP = 1500.0
"""Seconds ahead at which a time is doubted, if the half-life counts points."""
ROUNDING = {False: erased.ROUNDING, True: float(np.finfo("<f4").eps)}
"""Of a frame's centres, by whether they are coarse."""


class Frame(msgspec.Struct, frozen=True, array_like=True):
    seen: int
    time: float
    names: dict[int, str]
    summaries: bytes  # float64 (k, 3): id, weight and radius
    centers: bytes  # (k, d)
    center_type: str  # theirs

    @classmethod
    def of(
        cls, seen: int, time: float, clusters: list[Cluster], names: Mapping[int, str], coarse: bool
    ) -> Self:
        """With `coarse`, centres take half the space and keep seven digits."""
        kind = "<f4" if coarse else "<f8"
        return cls(
            seen,
            time,
            {c.id: names[c.id] for c in clusters if c.id in names},
            np.array([(c.id, c.weight, c.radius) for c in clusters], "<f8").tobytes(),
            np.array([c.center for c in clusters], kind).tobytes(),
            kind,
        )

    @property
    def nbytes(self) -> int:
        names = sum(100 + len(name) for name in self.names.values())
        return 300 + names + len(self.summaries) + len(self.centers)

    def clusters(self) -> list[Cluster]:
        summaries = np.frombuffer(self.summaries, "<f8").reshape(-1, 3).tolist()
        if not summaries:
            return []
        centers = np.frombuffer(self.centers, self.center_type).reshape(len(summaries), -1)
        return [Cluster(int(id), centers[i], *rest) for i, (id, *rest) in enumerate(summaries)]

    def without(self, points: erased.Erased) -> Self:
        """Without the clusters that were one of these points alone."""
        if not self.summaries:
            return self
        coarse, count = self.center_type == "<f4", len(self.summaries) // 24
        centers = np.frombuffer(self.centers, self.center_type).reshape(count, -1)
        if not (gone := points.among(centers.astype(float), ROUNDING[coarse])).any():
            return self
        kept = list(compress(self.clusters(), ~gone))
        return self.of(self.seen, self.time, kept, self.names, coarse)


class History(msgspec.Struct):
    frames: list[Frame] = []  # oldest first
    nbytes: int = 0
    asked_seen: int = 0  # where it last asked for a frame
    asked_time: float | None = None
    clock: list[float] = []  # as in `preprocess.clock`, if the models keep none

    def believe(self, times: Floats, now: float | None) -> Floats:
        """The next points' times without slips, which would date all frames for hours."""
        clock, believed = np.array(self.clock), np.empty(len(times))
        if not self.clock:  # `now` is known only in a stream of format 1
            clock = start_clock(times[0]) if now is None else start_clock(now, seen=1)
        follow_times(clock, check_times(times, len(times)), SLIP / LEAP, believed)
        self.clock = clock.tolist()
        return believed

    def go_back(self, time: float) -> None:
        """Date all so far at this time, since the first point's has proved wrong."""
        self.frames = [msgspec.structs.replace(frame, time=time) for frame in self.frames]
        self.asked_time = time

    def plan(self, seen: int, times: Floats, half_life: float | None) -> Iterator[int]:
        """The counts at which to make frames while the points after `seen` are learnt.

        They depend on the points alone. `half_life` is given only if it is a duration.
        """
        if self.asked_time is None:
            self.asked_time = float(times[0])
        step = half_life / PER_HALF_LIFE if half_life else np.inf
        latest = times[0] if len(times) == 1 else times.max()
        if latest < self.asked_time + min(step, SECONDS):
            return
        while True:
            grown = int(min(max(self.asked_seen * GROWTH, FEWEST_POINTS), MOST_POINTS))
            row = min(
                _first_from(
                    times, max(self.asked_seen + points, YOUNG) - seen, self.asked_time + seconds
                )
                for points, seconds in ((FEWEST_POINTS, step), (grown, SECONDS))
            )
            if row == len(times):
                return
            self.asked_seen, self.asked_time = seen + row, float(times[row])
            yield seen + row

    def add(self, frame: Frame) -> None:
        """Beyond the limits, drop the frames that leave the least gap for their age."""
        frames = self.frames
        if frames and frames[-1].seen == frame.seen:
            self.nbytes -= frames.pop().nbytes
        frames.append(frame)
        self.nbytes += frame.nbytes
        while len(frames) > 2 and (
            len(frames) > limits.FRAMES or self.nbytes > limits.HISTORY_BYTES
        ):
            times = np.array([each.time for each in frames])
            loss = (times[2:] - times[:-2]) / (frame.time - times[2:] + SECONDS)
            self.nbytes -= frames.pop(1 + int(loss.argmin())).nbytes

    def erase(self, points: erased.Erased) -> None:
        self.frames = [frame.without(points) for frame in self.frames]
        self.nbytes = sum(frame.nbytes for frame in self.frames)


def _first_from(times: Floats, row: int, time: float) -> int:
    """The first row from `row` on with at least that time, or else the number of rows."""
    row, width = max(row, 0), 256
    while row < len(times) and time < np.inf:
        if (due := times[row : row + width] >= time).any():
            return row + int(due.argmax())
        row, width = row + width, 2 * width
    return len(times)
