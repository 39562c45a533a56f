"""DIANA (Kaufman and Rousseeuw, 1990), with the splinter step of Macnaughton-Smith (1964).

Sums of distances are updated as points move, so no matrix is kept.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, Size, WithK
from offline.arrays import Floats, Ints
from offline.geometry.space import Space
from offline.methods.hierarchies.divisive import Split, divide
from offline.problem import Fit, Problem

_LISTED = 100


class Diana(WithK):
    """DIANA: splits the widest cluster by growing a splinter group from its most remote point."""

    name = "diana"
    takes = "distances"
    weighted = True
    complexity = "n² per level"

    split: Literal["splinter", "farthest"] = Field(
        default="splinter",
        description="farthest seeds two sides from the two farthest points instead.",
    )

    def cost(self, size: Size) -> Cost:
        return Cost(
            size.n * (100 + 24 * size.d), 5 * size.all_pairs + self.seconds_to_choose_k(size) / 4
        )

    def fit(self, problem: Problem) -> Fit:
        measured = 0

        def measure(pairs: int) -> None:
            """Even splits take about 3 n² distances in all, and lopsided ones many more."""
            nonlocal measured
            measured += pairs
            problem.report(0.9 * measured / (measured + 2 * len(problem) ** 2))

        def propose(rows: Ints) -> tuple[float, Callable[[], Split]]:
            space, weights = problem.space.take(rows), problem.weights[rows]
            totals, farthest = np.empty((2, len(rows)))
            for part, block in space.blocks():
                totals[part], farthest[part] = block @ weights, block.max(axis=1)
                measure(block.size)

            def split() -> Split:
                if self.split == "farthest":
                    from_one = space.row(int(farthest.argmax()))
                    return Split(from_one <= space.row(int(from_one.argmax())))
                moved = _splinter(space, weights, totals, measure)
                leaving = np.zeros(len(rows), np.bool_)
                leaving[moved] = True
                return Split(leaving, {"splinter": rows[moved[:_LISTED]]})

            return float(farthest.max()), split

        return divide(problem, self, propose)


def _splinter(
    space: Space, weights: Floats, to_rest: Floats, measure: Callable[[int], None]
) -> list[int]:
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
        measure(len(row))
    return moved
