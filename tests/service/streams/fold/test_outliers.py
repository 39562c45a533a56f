"""What is kept of the findings: the worst of each block, and the runs."""

import numpy as np
import pytest

from service.streams.fold import outliers
from service.streams.fold.observers import Observers
from stream_algos.denstream.scoring import FINDING


def observed(findings, step):
    """Saved and loaded now and then, on the way."""
    observers = Observers()
    for start in range(0, len(findings), step):
        part = findings[start : start + step]
        observers.add(part, 10.0 * part["seq"])
        if start % 7 == 0:
            observers = Observers.load(observers.dump(), start + len(part), 1)
    return observers


@pytest.mark.parametrize("step", [3000, 8192, 200_000])
def test_each_block_keeps_exactly_its_highest_and_old_ones_fewer(step, monkeypatch):
    monkeypatch.setattr(outliers, "OLD_BLOCKS", 14)
    findings = np.zeros(16 * outliers.BLOCK + 500, FINDING)
    findings["seq"], findings["run"] = np.arange(len(findings)), -1
    findings["score"] = np.random.default_rng(0).integers(1, 2000, len(findings)) / 2000
    expected = []
    for block, kept in enumerate([0, 0, 16, 16] + [256] * 13):
        part = findings[["score", "seq"]][block * outliers.BLOCK :][: outliers.BLOCK]
        highest = set(sorted(part.tolist(), reverse=True)[:kept])
        for start in range(0, len(part), 256) if kept == 256 else ():
            highest.update(sorted(part[start : start + 256].tolist(), reverse=True)[:8])
        expected += highest
    found = observed(findings, step).outliers.worst(0, len(findings))
    assert found[["score", "seq"]].tolist() == sorted(expected, reverse=True)


@pytest.mark.parametrize("step", [1, 2, 3, 5, 100])
def test_a_run_is_recorded_from_its_first_outlier_once_it_is_an_incident(step):
    findings = np.zeros(12, FINDING)
    findings["seq"] = range(12)
    findings["score"] = [0.1, 0.99, 0.1, 0.1, 0.92, 0.98, 0.5, 0.95, 0.2, 0.1, 0.93, 0.94]
    findings["run"] = [-1, 1, 1, -1, 4, 4, 4, 4, 4, -1, 10, 10]
    findings["incident"] = [0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 1]
    assert [
        (i.n, i.first, i.last, i.since, i.until, i.outliers, i.peak, i.open)
        for i in observed(findings, step).incidents.kept
    ] == [(1, 4, 7, 40, 70, 3, 0.98, False), (2, 10, 11, 100, 110, 2, 0.94, True)]
