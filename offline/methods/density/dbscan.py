"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996).

No neighbourhood is stored, so memory does not depend on eps. A border point joins its nearest
core point, not the first to reach it, so the order of the points does not matter.
"""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from offline.algorithm import Algorithm, Cost, Size
from offline.arrays import NOISE, Bools, Ints, renumber
from offline.geometry import neighbours
from offline.geometry.space import ROUNDING, Space
from offline.problem import Fit, Problem
from offline.selection.radius import estimate_eps

MIN_SAMPLES = 5
"""The default when eps is given."""

_ROLES = np.array(["noise", "border", "core"], dtype=object)


MinSamples = Annotated[
    int | None,
    Field(
        ge=1,
        le=1_000_000,
        description="The weight of neighbours, the point itself included, that makes a core "
        "point. Omitted: 5 if eps is given, otherwise set from n.",
    ),
]


class Dbscan(Algorithm):
    """DBSCAN: clusters of any shape, made of points with enough neighbours within eps."""

    name = "dbscan"
    takes = "distances"
    weighted = True
    complexity = "n log n in few dimensions, otherwise n²; memory n"
    warm_up_params: ClassVar = {}

    eps: float | None = Field(
        default=None, ge=0, description="The radius of a neighbourhood. Omitted: estimated."
    )
    min_samples: MinSamples = None

    def reduce_by(self, metric: str) -> Literal["weighted sample", "sample"]:
        return "sample" if self.eps is None else "weighted sample"

    def cost(self, size: Size) -> Cost:
        return Cost(size.n * (200 + 24 * size.d), size.search * (3 if self.eps is None else 1))

    def fit(self, problem: Problem) -> Fit:
        if self.eps is None:
            eps, min_samples = estimate_eps(problem.stage(0, 0.8), self.min_samples)
        else:
            eps, min_samples = self.eps, self.min_samples or MIN_SAMPLES
        enough = min_samples / ROUNDING
        core = neighbours.weight_within(problem.space, problem.weights, eps, enough) >= enough
        problem.report(0.85)
        labels = np.full(len(problem), NOISE)
        if core.any():
            labels[core] = neighbours.components(problem.space.take(np.flatnonzero(core)), eps)
        result = with_borders(problem.space, labels, core, eps)
        result.estimated = {"eps": eps, "min_samples": min_samples}
        return result


def with_borders(space: Space, labels: Ints, core: Bools, eps: float) -> Fit:
    """Given the labels of the core points, label the others and say which role each has."""
    if core.any() and not core.all():
        dists, found = neighbours.closest(space.take(np.flatnonzero(core)), space.points[~core])
        labels[~core] = np.where(dists <= eps * ROUNDING, labels[core][found], NOISE)
    roles = _ROLES[(labels != NOISE).astype(np.int64) + core]
    return Fit(renumber(labels), per_point={"roles": roles}, reach=eps)
