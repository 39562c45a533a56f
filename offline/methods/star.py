"""Star clustering (Aslam, Pelekhov and Rus, 2004). Ties in degree go to the lowest row."""

import numpy as np

from offline import thresholds
from offline.arrays import members, sample_rows
from offline.catalogue.graphs import Star
from offline.errors import LimitExceeded
from offline.geometry.neighbours import components, weight_within
from offline.geometry.space import ROUNDING
from offline.problem import Fit, Problem


def fit(problem: Problem, params: Star) -> Fit:
    threshold, estimated = thresholds.resolve(problem, params, _estimate)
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
    threshold = thresholds.separating(problem)
    labels = components(problem.space, threshold)
    groups = sorted(members(labels, int(labels.max()) + 1), key=len)
    typical = groups[np.searchsorted(np.cumsum([len(g) for g in groups]), len(problem) / 2)]
    gaps = problem.space.take(typical[sample_rows(len(typical), 500, problem.seed)]).matrix()
    return max(threshold, float(gaps.max(axis=1).min()))
