"""COBWEB (Fisher, 1987) and, for numeric attributes, CLASSIT (Gennari, Langley and Fisher, 1989).

The tree depends on the order of the points, so several orders are tried, and the one whose top
level has the greatest category utility is kept.
"""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from offline.algorithm import Algorithm, Cost, Size
from offline.arrays import Ints, members, renumber
from offline.inputs.features import deviations
from offline.methods.hierarchies.cobweb import concept_tree
from offline.problem import Fit, Problem

_ACUITY = 1 / 6
_SHOWN_CONCEPTS = 400
_SHOWN_VALUES = 5


class Cobweb(Algorithm):
    """COBWEB and CLASSIT: a tree of concepts, grown a point at a time by category utility."""

    name = "cobweb"
    takes = "attributes"
    weighted = True
    complexity = "n d log n"
    warm_up_params: ClassVar = {"orders": 1}

    acuity: float | None = Field(
        default=None,
        ge=1e-12,
        description="The smallest standard deviation that a numeric attribute is credited with. "
        "Omitted: a sixth of each column's own.",
    )
    cutoff: float = Field(
        default=0.002,
        ge=0,
        description="A new concept is made only if it gives more category utility than this.",
    )
    depth: int = Field(
        default=1, ge=1, le=50, description="The level of the tree whose concepts are the clusters."
    )
    orders: int = Field(
        default=4,
        ge=0,
        le=100,
        description="Random orders of the points to try, keeping the tree with the best top "
        "level. 0 takes the points in the order given.",
    )

    def cost(self, size: Size) -> Cost:
        steps = size.n * size.n.bit_length() * max(self.orders, 1)
        memory = 2 * size.n * (100 + 16 * (2 * size.d + size.levels))
        return Cost(memory, steps * (1e-7 + 3e-8 * size.d + 2e-9 * size.levels))

    def fit(self, problem: Problem) -> Fit:
        features, n, rng = problem.features, len(problem), problem.rng()
        numeric, acuity = features.scaled / features.numeric_factors, self.acuity
        if acuity is None:
            # At this acuity a numeric attribute, like a nominal one, scores at most 1.
            acuity, spread = concept_tree.PEAK, deviations(numeric, problem.weights)
            numeric = numeric * (acuity / _ACUITY / np.where(spread > 0, spread, 1))
        sizes = np.array([len(levels) for levels in features.levels.values()], np.int64)
        points = concept_tree.Points(
            numeric - np.median(numeric, axis=0),
            features.codes + (sizes.cumsum() - sizes),
            problem.weights,
            np.append(features.numeric_factors, np.repeat(features.nominal_factors, sizes)),
            acuity,
        )
        orders = [rng.permutation(n) for _ in range(self.orders)] or [np.arange(n)]
        stages = [problem.stage(i / len(orders), (i + 1) / len(orders)) for i in range(len(orders))]
        grown = (
            concept_tree.grow(points, order, self.cutoff, stage.report)
            for order, stage in zip(orders, stages, strict=True)
        )
        best = max(grown, key=lambda concepts: concepts.utility)
        levels = best.levels(self.depth + 2)
        labels = renumber(levels[self.depth])
        details = {"tree": _describe(problem, levels, labels)}
        return Fit(
            labels, details=details | {"operations": best.operations, "utility": best.utility}
        )


def _describe(problem: Problem, levels: list[Ints], labels: Ints) -> dict[str, Any]:
    """The top of the tree, a level at a time while there is room."""
    everything = np.arange(len(problem))
    root, room = _concept(problem, everything), _SHOWN_CONCEPTS
    frontier = [(root, everything)]
    for level, concepts in enumerate(levels[1:], 1):
        below = []
        for record, rows in frontier:
            ids, inner = np.unique(concepts[rows], return_inverse=True)
            if 1 < len(ids) <= room or (level == 1 and len(ids) > 1):
                room -= len(ids)
                for inside in sorted(
                    members(inner, len(ids)), key=lambda i: -problem.size(rows[i])
                ):
                    below.append((_concept(problem, rows[inside]), rows[inside]))
                    record["children"].append(below[-1][0])
        for record, rows in frontier + below:
            if (labels[rows] == labels[rows[0]]).all():
                record["cluster"] = int(labels[rows[0]])
        frontier = below
    return root


def _concept(problem: Problem, rows: Ints) -> dict[str, Any]:
    features, weights = problem.features.take(rows), problem.weights[rows]
    shares = {}
    for (name, levels), column in zip(features.levels.items(), features.codes.T, strict=True):
        mass = np.bincount(column, weights) / weights.sum()
        commonest = np.argsort(-mass, kind="stable")[: min(_SHOWN_VALUES, np.count_nonzero(mass))]
        shares[name] = [{"value": levels[code], "share": mass[code]} for code in commonest]
    return {
        "size": problem.size(rows),
        "mean": weights @ features.raw / weights.sum(),
        "std": deviations(features.raw, weights),
        "values": shares,
        "children": [],
    }
