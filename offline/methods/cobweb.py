"""COBWEB (Fisher, 1987) and, for numeric attributes, CLASSIT (Gennari, Langley and Fisher, 1989).

The tree depends on the order of the points, so several orders are tried, and the one whose top
level has the greatest category utility is kept.
"""

from typing import Any

import numpy as np

from offline import concept_tree
from offline.arrays import Ints, members, renumber
from offline.catalogue.hierarchies import Cobweb
from offline.geometry.embedding import deviations
from offline.problem import Fit, Problem

_ACUITY = 1 / 6
_SHOWN_CONCEPTS = 400
_SHOWN_VALUES = 5


def fit(problem: Problem, params: Cobweb) -> Fit:
    table, n, rng = problem.table, len(problem), problem.rng()
    numeric, acuity = table.scaled / table.numeric_factors, params.acuity
    if acuity is None:
        # At this acuity a numeric attribute, like a nominal one, scores at most 1.
        acuity, spread = concept_tree.PEAK, deviations(numeric, problem.weights)
        numeric = numeric * (acuity / _ACUITY / np.where(spread > 0, spread, 1))
    sizes = np.array([len(levels) for levels in table.levels.values()], np.int64)
    points = concept_tree.Points(
        numeric - np.median(numeric, axis=0),
        table.codes + (sizes.cumsum() - sizes),
        problem.weights,
        np.append(table.numeric_factors, np.repeat(table.nominal_factors, sizes)),
        acuity,
    )
    orders = [rng.permutation(n) for _ in range(params.orders)] or [np.arange(n)]
    stages = [problem.stage(i / len(orders), (i + 1) / len(orders)) for i in range(len(orders))]
    grown = (
        concept_tree.grow(points, order, params.cutoff, stage.report)
        for order, stage in zip(orders, stages, strict=True)
    )
    best = max(grown, key=lambda concepts: concepts.utility)
    levels = best.levels(params.depth + 2)
    labels = renumber(levels[params.depth])
    details = {"tree": _describe(problem, levels, labels)}
    return Fit(labels, details=details | {"operations": best.operations, "utility": best.utility})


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
                for inside in sorted(members(inner, len(ids)), key=len, reverse=True):
                    below.append((_concept(problem, rows[inside]), rows[inside]))
                    record["children"].append(below[-1][0])
        for record, rows in frontier + below:
            if (labels[rows] == labels[rows[0]]).all():
                record["cluster"] = int(labels[rows[0]])
        frontier = below
    return root


def _concept(problem: Problem, rows: Ints) -> dict[str, Any]:
    table, weights = problem.table.take(rows), problem.weights[rows]
    shares = {}
    for (name, levels), column in zip(table.levels.items(), table.codes.T, strict=True):
        mass = np.bincount(column, weights) / weights.sum()
        commonest = np.argsort(-mass, kind="stable")[: min(_SHOWN_VALUES, np.count_nonzero(mass))]
        shares[name] = [{"value": levels[code], "share": mass[code]} for code in commonest]
    return {
        "size": len(rows),
        "mean": weights @ table.raw / weights.sum(),
        "std": deviations(table.raw, weights),
        "values": shares,
        "children": [],
    }
