"""Star clustering (Aslam, Pelekhov and Rus, 2004). Ties in degree go to the lowest row."""

import numpy as np

from offline.algorithm import Cost, Size
from offline.arrays import members, sample_rows
from offline.errors import LimitExceeded
from offline.geometry.neighbours import components, weight_within
from offline.geometry.space import ROUNDING
from offline.problem import Fit, Problem
from offline.selection import thresholds
from offline.selection.thresholds import Thresholded


class Star(Thresholded):
    """Overlapping groups: each is the best-connected uncovered point and all its neighbours."""

    name = "star"
    complexity = "up to n²; memory n"

    def cost(self, size: Size) -> Cost:
        seconds = size.search + size.all_pairs / 10 + self.seconds_to_estimate(size)
        return Cost(size.n * (600 + 24 * size.d), seconds)

    def fit(self, problem: Problem) -> Fit:
        threshold, estimated = thresholds.resolve(problem, self, _estimate)
        degrees = weight_within(problem.space, problem.weights, threshold)
        covered = np.zeros(len(problem), np.bool_)
        centres, groups, room = [], [], thresholds.member_limit(problem)
        for done, centre in enumerate(np.argsort(-degrees, kind="stable").tolist()):
            if covered[centre]:
                continue
            problem.report(0.5 + 0.5 * done / len(problem))
            group = np.array([centre])
            if degrees[centre] > 1:
                group = np.flatnonzero(problem.space.row(centre) <= threshold * ROUNDING)
            if (room := room - len(group)) < 0:
                raise LimitExceeded(
                    f"The stars overlap so much that they have over "
                    f"{thresholds.member_limit(problem):,} members. Try another threshold."
                )
            covered[group] = True
            centres.append(centre)
            groups.append(group)
        result = thresholds.overlapping(problem, groups, estimated)
        result.rows = {"medoids": np.array(centres)}
        return result


def _estimate(problem: Problem) -> float:
    """The radius of the group that a typical point is in, or more if the groups are far apart."""
    threshold = thresholds.separating_distance(problem)
    labels = components(problem.space, threshold)
    groups = sorted(members(labels, int(labels.max()) + 1), key=len)
    typical = groups[np.searchsorted(np.cumsum([len(g) for g in groups]), len(problem) / 2)]
    dists = problem.space.take(typical[sample_rows(len(typical), 500, problem.seed)]).matrix()
    return max(threshold, float(dists.max(axis=1).min()))
