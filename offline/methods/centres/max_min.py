"""The max-min distance method (Batchelor and Wilkins, 1969)."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, Size, WithStart
from offline.arrays import Ints
from offline.problem import Fit, Problem
from offline.selection.distinct import distinct

_EXPLORED = 60


class MaxMin(WithStart):
    """Max-min: the point farthest from all centres becomes one, while it is far enough."""

    name = "max_min"
    takes = "distances"
    weighted = False
    complexity = "n k"

    fraction: float | None = Field(
        default=None,
        gt=0,
        le=10,
        description="A new centre must be farther from its nearest one than this share of the "
        "mean distance between centres. Omitted: set where that ratio drops most.",
    )

    def cost(self, size: Size) -> Cost:
        across = min(max(2 / (self.fraction or 1), 1), size.n)
        centres = 60 if self.fraction is None else across ** min(size.d, 6)
        return Cost(48 * size.n, 3 * size.n * min(centres, size.n) * size.pair)

    def fit(self, problem: Problem) -> Fit:
        fraction = self.fraction or _estimate(problem, self.start)
        centres = []
        for centre, labels, ratio in _traverse(problem, self.start):
            centres.append(centre)
            problem.report(fraction / max(ratio, fraction))
            if ratio <= fraction:
                return Fit(labels, {"fraction": fraction}, rows={"medoids": np.array(centres)})
        raise AssertionError("the ratio is 0 once every point is on a centre")


def _traverse(problem: Problem, start: int) -> Iterator[tuple[int, Ints, float]]:
    """After each new centre: its row, the labels, and the next one's distance as a fraction."""
    centres, between = [start], 0.0
    dists, labels = problem.space.row(start), np.zeros(len(problem), np.int64)
    while dists[farthest := int(dists.argmax())] > 0:
        pairs = len(centres) * (len(centres) - 1) / 2
        yield centres[-1], labels, float(dists[farthest] * pairs / between) if pairs else np.inf
        row = problem.space.row(farthest)
        between += row[centres].sum()
        labels[row < dists] = len(centres)
        np.minimum(dists, row, out=dists)
        centres.append(farthest)
    yield centres[-1], labels, 0.0


def _estimate(problem: Problem, start: int) -> float:
    """The middle of the widest drop from one centre's fraction to the next."""
    n = len(distinct(problem).rows)
    explored = islice(_traverse(problem, start), 1, min(_EXPLORED, max(n // 2, 4)))
    # The first centre has no ratio of its own; 0.5 stands in for it.
    ratios = np.array([0.5, *np.minimum.accumulate([ratio for _, _, ratio in explored])])
    if len(ratios) == 1:
        return 0.5
    if ratios[-1] == 0:  # every point is on a centre: a real drop only if most are copies
        ratios[-1] = ratios[-2] / (4 if n > 3 * len(ratios) else 1.01)
    drop = int((ratios[:-1] / ratios[1:]).argmax())
    return float(np.sqrt(ratios[drop] * ratios[drop + 1]))
