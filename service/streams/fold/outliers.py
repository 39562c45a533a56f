"""The highest outlier scores in each block of a stream's points, with their reasons."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stream_algos.cluster_features import Records
from stream_algos.denstream.scoring import FINDING, NO_FINDINGS

BLOCK = 8192
BLOCKS, KEPT = 12, 256  # so "recent" is the last 100,000 points or so
OLD_BLOCKS, OLD_KEPT = 128, 16  # and some are kept of the last million
STRETCH, LOCAL = 256, 8
"""A recent block also keeps the highest of each stretch, so that a long fault hides no window's."""


@dataclass
class RecentOutliers:
    """Findings by ascending seq: of the blocks that are complete, and of the current one."""

    complete: Records = field(default_factory=NO_FINDINGS.copy)
    current: Records = field(default_factory=NO_FINDINGS.copy)

    def add(self, findings: Records) -> None:
        """Take those of the next points."""
        ends = range(BLOCK - int(findings["seq"][0]) % BLOCK, len(findings) + 1, BLOCK)
        *whole, rest = np.split(findings, ends)
        for part in whole:
            self._keep(part)
            self._close(int(part["seq"][-1]) // BLOCK)
        self._keep(rest)

    def worst(self, first: int, to: int) -> Records:
        """Those from seq `first` up to `to`, by falling score."""
        found = _joined(self.complete, self.current)
        found = found[(found["seq"] >= first) & (found["seq"] < to) & (found["score"] > 0)]
        return found[np.argsort(found["score"], kind="stable")[::-1]]

    @staticmethod
    def recent_from(seen: int) -> int:
        """The first seq of the blocks that keep KEPT."""
        return max(seen // BLOCK - BLOCKS, 0) * BLOCK

    def _keep(self, findings: Records) -> None:
        if not len(findings):
            return
        found = _joined(self.current, findings.compress(self._contenders(findings)))
        order = np.argsort(found["score"], kind="stable")  # of equal scores, the later are kept
        stretches = found["seq"] // STRETCH
        local = order[np.argsort(stretches[order], kind="stable")]
        leads = stretches.searchsorted(stretches, "right") - np.arange(len(found)) <= LOCAL
        self.current = found.take(np.union1d(order[-KEPT:], local[leads]))

    def _contenders(self, findings: Records) -> NDArray[np.bool_]:
        """Rules out most of those that are not kept, with no sorting."""
        skipped, scores = int(findings["seq"][0]) % STRETCH, findings["score"].copy()
        grid = np.zeros(((skipped + len(scores)) // STRETCH + 1, STRETCH))
        rows = slice(skipped, skipped + len(scores))
        grid.ravel()[rows] = scores
        block = np.concatenate([np.zeros(KEPT), self.current["score"], scores])
        least = np.minimum(np.partition(grid, -LOCAL)[:, -LOCAL], np.partition(block, -KEPT)[-KEPT])
        return np.asarray(scores >= least.repeat(STRETCH)[rows])

    def _close(self, block: int) -> None:
        bounds = np.array([block - OLD_BLOCKS + 1, block - BLOCKS, block - BLOCKS + 1]) * BLOCK
        _, old, ageing, recent = np.split(self.complete, self.complete["seq"].searchsorted(bounds))
        self.complete = _joined(old, _highest(ageing, OLD_KEPT), recent, self.current)
        self.current = NO_FINDINGS


def _joined(*parts: Records) -> Records:
    """As bytes, since numpy copies records field by field."""
    return np.frombuffer(b"".join(part.view(np.uint8).data for part in parts), FINDING)


def _highest(findings: Records, count: int) -> Records:
    """In their order. Of equal scores, the later are kept."""
    if len(findings) <= count:
        return findings
    scores = findings["score"].copy()
    rows = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return findings.take(np.sort(rows[np.argsort(scores[rows], kind="stable")[-count:]]))
