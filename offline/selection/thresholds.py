"""The threshold of a graph, which users give and read as a similarity if they gave those."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from pydantic import Field

from offline.algorithm import Algorithm, Size
from offline.arrays import Ints
from offline.errors import BadRequest
from offline.problem import Fit, Problem
from offline.selection.distinct import distinct
from offline.selection.radius import plateau

MEMBERS_PER_POINT = 50
"""Overlapping groups may list this many members for each point, or `MEMBERS` if that is more."""
MEMBERS = 2_000_000


class Thresholded(Algorithm):
    """An algorithm whose one length is `threshold`."""

    takes = "distances"
    weighted = False

    threshold: float | None = Field(
        default=None,
        description="Points are joined up to this distance or, given similarities, from this "
        "similarity. Omitted: estimated.",
    )

    def check(self, size: Size) -> None:
        if (self.threshold or 0) < 0 and not size.similarities:
            raise BadRequest("threshold is a distance here, so it cannot be negative.")

    def seconds_to_estimate(self, size: Size) -> float:
        """Seconds to estimate the threshold."""
        return 3 * size.search if self.threshold is None else 0.0


def separating_distance(problem: Problem) -> float:
    """A distance just short of joining the groups that the points fall into."""
    found = plateau(problem.stage(0, 0.5))
    return max(found.radius, 0.99 * found.end) if np.isfinite(found.end) else found.radius


def resolve(
    problem: Problem,
    params: Thresholded,
    estimate: Callable[[Problem], float] = separating_distance,
) -> tuple[float, dict[str, float]]:
    """The threshold as a distance, and as the `estimated` entry in the user's terms.

    If it was omitted, `estimate` is given the distinct points.
    """

    def convert(value: float) -> float:
        return value if problem.max_similarity is None else problem.max_similarity - value

    if params.threshold is not None:
        return convert(params.threshold), {}
    points = distinct(problem).problem
    distance = estimate(replace(points, weights=np.ones(len(points))))
    return distance, {"threshold": convert(distance)}


def member_limit(problem: Problem) -> int:
    return max(MEMBERS, MEMBERS_PER_POINT * len(problem))


def overlapping(problem: Problem, groups: list[Ints], estimated: dict[str, float]) -> Fit:
    """A fit in which each point's label is the index of the largest group that holds it."""
    labels = np.empty(len(problem), np.int64)
    for index in sorted(range(len(groups)), key=lambda i: (len(groups[i]), -i)):
        labels[groups[index]] = index
    return Fit(labels, estimated, groups=groups)
