"""The connected components of the threshold graph, found without listing its edges."""

from offline.algorithm import Cost, Size
from offline.geometry.neighbours import components
from offline.problem import Fit, Problem
from offline.selection import thresholds
from offline.selection.thresholds import Thresholded


class Components(Thresholded):
    """The connected components of the threshold graph."""

    name = "components"
    complexity = "n log n in few dimensions, otherwise n²; memory n"

    def cost(self, size: Size) -> Cost:
        return Cost(size.n * (200 + 24 * size.d), size.search + self.seconds_to_estimate(size))

    def fit(self, problem: Problem) -> Fit:
        threshold, estimated = thresholds.resolve(problem, self)
        return Fit(components(problem.space, threshold), estimated)
