"""The connected components of the threshold graph, found without listing its edges."""

from offline import thresholds
from offline.catalogue.graphs import Components
from offline.geometry.neighbours import components
from offline.problem import Fit, Problem


def fit(problem: Problem, params: Components) -> Fit:
    threshold, estimated = thresholds.resolve(problem, params)
    return Fit(components(problem.space, threshold), estimated)
