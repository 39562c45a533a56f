"""DIANA (Kaufman and Rousseeuw, 1990), with the splinter step of Macnaughton-Smith (1964).

Sums of distances are updated as points move, so no matrix is kept.
"""

from collections.abc import Callable

import numpy as np

from offline.arrays import Floats, Ints
from offline.catalogue.hierarchies import Diana
from offline.division import Split, divide
from offline.geometry.space import Space
from offline.problem import Fit, Problem

_LISTED = 100


def fit(problem: Problem, params: Diana) -> Fit:
    def appraise(rows: Ints) -> tuple[float, Callable[[], Split]]:
        space, weights = problem.space.take(rows), problem.weights[rows]
        totals, farthest = np.empty((2, len(rows)))
        for part, block in space.blocks():
            totals[part], farthest[part] = block @ weights, block.max(axis=1)

        def split() -> Split:
            if params.split == "farthest":
                from_one = space.row(int(farthest.argmax()))
                return Split(from_one <= space.row(int(from_one.argmax())))
            moved = _splinter(space, weights, totals)
            leaving = np.zeros(len(rows), np.bool_)
            leaving[moved] = True
            return Split(leaving, {"splinter": rows[moved[:_LISTED]]})

        return float(farthest.max()), split

    return divide(problem, params, appraise)


def _splinter(space: Space, weights: Floats, to_rest: Floats) -> list[int]:
    """The points that leave, in order. `to_rest` is each one's weighted sum of distances."""
    rest, splinter, to_splinter = weights.sum(), 0.0, np.zeros(len(space))
    moved: list[int] = []
    gone, itself = np.zeros(len(space)), np.minimum(weights, 1)
    while len(moved) < len(space) - 1:
        gains = to_rest / np.maximum(rest - itself, 1e-300) - to_splinter / (splinter or 1) + gone
        if gains[point := int(gains.argmax())] <= 0:
            break
        row = weights[point] * space.row(point)
        to_rest, to_splinter = to_rest - row, to_splinter + row
        rest, splinter, gone[point] = rest - weights[point], splinter + weights[point], -np.inf
        moved.append(point)
    return moved
