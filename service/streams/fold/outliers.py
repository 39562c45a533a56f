"""The highest outlier scores among a stream's recent points."""

from dataclasses import dataclass, field

import numpy as np

from shoal.points.batch import Integers
from shoal.points.table import Floats

BLOCK = 8192
BLOCKS = 12  # so "recent" is the last 100,000 points or so
KEPT = 256


@dataclass
class RecentOutliers:
    """All the scores of the current block of points, and the KEPT highest of each recent block."""

    seq: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    score: Floats = field(default_factory=lambda: np.empty(0))
    current: bytearray = field(default_factory=bytearray)  # of float64

    def add(self, first: int, scores: Floats) -> None:
        """Note the scores of the points from seq `first`."""
        start = first - len(self.current) // 8
        self.current += scores.tobytes()
        while len(self.current) >= 8 * BLOCK:
            block = np.frombuffer(self.current[: 8 * BLOCK])
            del self.current[: 8 * BLOCK]
            rows = np.flatnonzero(block >= np.partition(block, -KEPT)[-KEPT])
            rows = rows[_worst_first(rows, block[rows])[:KEPT]]
            self.seq = np.concatenate([self.seq, start + rows])[-KEPT * BLOCKS :]
            self.score = np.concatenate([self.score, block[rows]])[-KEPT * BLOCKS :]
            start += BLOCK

    def worst(self, limit: int, first: int, seen: int) -> dict[int, float]:
        """The highest scores by seq, from seq `first` on, in falling order."""
        current = np.frombuffer(bytes(self.current))
        seq = np.concatenate([self.seq, np.arange(seen - len(current), seen)])
        score = np.concatenate([self.score, current])
        rows = np.flatnonzero((seq >= first) & (score > 0))
        rows = rows[_worst_first(seq[rows], score[rows])[:limit]]
        return dict(zip(seq[rows].tolist(), score[rows].tolist(), strict=True))


def _worst_first(seq: Integers, score: Floats) -> Integers:
    return np.lexsort((-seq, -score))
