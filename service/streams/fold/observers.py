"""The last stage of the fold: what is remembered of the main model's scores and clusters."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from service.streams.fold.history import History
from service.streams.fold.incidents import Incidents
from service.streams.fold.outliers import BLOCK, RecentOutliers
from service.streams.log.runs import within
from shoal.points.table import Floats
from stream_algos.cluster_features import Records
from stream_algos.denstream.scoring import FINDING
from stream_algos.erased import Erased, Mask
from stream_algos.preprocess.clock import start_clock
from stream_algos.serialization import require, restore

WAITING = 2048
"""Findings wait until there are this many or they are read, so that single points cost little."""


class Observers:
    def __init__(self) -> None:
        self.history = History()
        self._outliers, self._incidents = RecentOutliers(), Incidents()
        self._findings, self._times = bytearray(), bytearray()
        self._alarmed = False  # some finding that waits is part of an incident

    @property
    def outliers(self) -> RecentOutliers:
        self._settle()
        return self._outliers

    @property
    def incidents(self) -> Incidents:
        self._settle()
        return self._incidents

    @property
    def incident_steps(self) -> int:
        """How many times an incident has opened or ended. Cheap, unless one is going on."""
        kept = self._incidents.kept
        if self._alarmed or (kept and kept[-1].open):
            kept = self.incidents.kept
        return 2 * kept[-1].n - kept[-1].open if kept else 0

    @property
    def nbytes(self) -> int:
        """Roughly the memory held."""
        outliers = self._outliers.complete.nbytes + self._outliers.current.nbytes
        incidents = 400 * len(self._incidents.kept)
        return outliers + incidents + len(self._findings) + self.history.nbytes

    def add(self, findings: Records, times: Floats) -> None:
        """Take the findings of the next points, and their times."""
        if len(findings) >= WAITING:
            self.outliers.add(findings)
            self._incidents.add(findings, times)
            return
        self._alarmed = self._alarmed or bool(np.count_nonzero(findings["incident"]))
        self._findings += findings.tobytes()
        self._times += times.tobytes()
        if len(self._times) >= 8 * WAITING:
            self._settle()

    def drop_findings(self, runs: bytes) -> None:
        """Forget these points' findings. An incident keeps its peak, without the reasons."""
        outliers = self.outliers
        outliers.complete = outliers.complete[~within(outliers.complete["seq"], runs)]
        outliers.current = outliers.current[~within(outliers.current["seq"], runs)]
        self._drop_reasons(lambda findings: within(findings["seq"], runs))

    def drop_expectations(self, erased: Erased) -> None:
        """Forget the reasons of other points that were measured against one of these."""

        def quotes_one(findings: Records) -> Mask:
            features, used = findings["feature"], findings["term"] > 0
            found = ~used
            for feature in np.unique(features[used]).tolist():
                places = used & (features == feature)
                found[places] = erased.has(feature, findings["expected"][places])
            return np.asarray(found.all(axis=1))

        self._drop_reasons(quotes_one)

    def dump(self) -> dict[str, NDArray[Any]]:
        """The arrays that `load` takes."""
        outliers = np.concatenate([self.outliers.complete, self.outliers.current])
        records = msgspec.msgpack.encode((self.incidents, self.history))
        return {"outliers": outliers.view(np.uint8), "records": np.frombuffer(records, np.uint8)}

    @classmethod
    def load(cls, arrays: Mapping[str, NDArray[Any]], seen: int, width: int) -> Self:
        """Check and rebuild what `dump` gave, after `seen` points of `width` features."""
        observers, outliers = cls(), np.empty(len(arrays["outliers"]) // FINDING.itemsize, FINDING)
        restore(arrays["outliers"], outliers, "outliers")
        cut = outliers["seq"].searchsorted(seen - seen % BLOCK)
        observers._outliers = RecentOutliers(outliers[:cut], outliers[cut:])
        observers._incidents, observers.history = msgspec.msgpack.decode(
            arrays["records"].tobytes(), type=tuple[Incidents, History]
        )
        require(len(observers.history.clock) in (0, len(start_clock(0))), "times")
        worst = np.frombuffer(b"".join(i.worst for i in observers._incidents.kept), FINDING)
        for features in (outliers["feature"], worst["feature"]):
            require(((features >= 0) & (features < max(width, 3))).all(), "reasons")
        return observers

    def _drop_reasons(self, chosen: Callable[[Records], Mask]) -> None:
        def cleared(findings: Records) -> Records:
            findings, rows = findings.copy(), chosen(findings)
            for name in ("feature", "term", "value", "expected"):
                findings[name][rows] = 0
            return findings

        outliers, incidents = self.outliers, self.incidents
        outliers.complete, outliers.current = cleared(outliers.complete), cleared(outliers.current)
        runs = [run for run in (*incidents.kept, incidents.short) if run and run.worst]
        worst = cleared(np.frombuffer(b"".join(run.worst for run in runs), FINDING))
        for run, finding in zip(runs, worst, strict=True):
            run.worst = finding.tobytes()

    def _settle(self) -> None:
        if self._times:
            findings, times = np.frombuffer(self._findings, FINDING), np.frombuffer(self._times)
            self._findings, self._times, self._alarmed = bytearray(), bytearray(), False
            self._outliers.add(findings)
            self._incidents.add(findings, times)
