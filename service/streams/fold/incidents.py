"""Runs of outliers. The model marks where each begins and ends; this keeps a record of them."""

import msgspec
import numpy as np

from shoal import limits
from shoal.points.table import Floats
from stream_algos import OUTLIER_THRESHOLD
from stream_algos.cluster_features import Records


class Incident(msgspec.Struct):
    first: int  # the seq of its first outlier
    since: float
    last: int = 0  # and of its latest
    until: float = 0.0
    outliers: int = 0
    peak: float = 0.0
    worst: bytes = b""  # the finding with that score
    n: int = 0  # counts from 1; 0 for a run that is too short so far
    open: bool = True


class Incidents(msgspec.Struct):
    kept: list[Incident] = []  # only the last can be open
    short: Incident | None = None  # a run in progress that is not yet an incident

    def add(self, findings: Records, times: Floats) -> None:
        """Take the findings of the next points, and their times."""
        runs = findings["run"]
        going = self.kept[-1] if self.kept and self.kept[-1].open else self.short
        starts = {*runs[findings["incident"] == 1].tolist(), int(runs[-1])} - {-1}
        within, self.short = np.flatnonzero(runs >= 0), None
        ordered = runs[within]
        if going:
            starts.add(going.first)
        for start in sorted(starts):
            rows = within[slice(*ordered.searchsorted([start, start + 1]))]
            run = (
                going if going and going.first == start else Incident(start, float(times[rows[0]]))
            )
            _extend(run, findings[rows], times[rows])
            run.open = bool(runs[-1] == start)
            if not run.n and findings["incident"][rows].any():
                run.n = self.kept[-1].n + 1 if self.kept else 1
                self.kept.append(run)
            elif not run.n and run.open:
                self.short = run
        del self.kept[: -limits.INCIDENTS]


def _extend(run: Incident, findings: Records, times: Floats) -> None:
    scores = findings["score"]
    if len(odd := np.flatnonzero(scores > OUTLIER_THRESHOLD)):
        run.last, run.outliers = int(findings["seq"][odd[-1]]), run.outliers + len(odd)
        run.until = max(float(times[odd].max()), run.until if run.worst else run.since)
        if scores[worst := scores.argmax()] > run.peak:
            run.peak, run.worst = float(scores[worst]), findings[worst].tobytes()
