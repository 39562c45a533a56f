"""Summarises many points by few representatives, and carries the answer back to every point."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offline.arrays import NOISE, Floats, Ints, members, sample_rows
from offline.geometry import lloyd, neighbours
from offline.geometry.space import ROUNDING, Space
from offline.problem import Fit, Problem


@dataclass(frozen=True, eq=False)
class Reduction:
    """Representatives, and the one that stands for each point."""

    problem: Problem
    assignment: Ints
    rows: Ints
    """A point of each representative: the representative itself, unless those are means."""
    dists: Floats | None = None

    def expand(self, fit: Fit, whole: Problem) -> Fit:
        """The fit of the representatives as a fit of the points."""
        labels = fit.classify(whole.features) if fit.classify else fit.labels[self.assignment]
        per_point = {name: values[self.assignment] for name, values in fit.per_point.items()}
        if self.dists is not None:
            labels[self.dists > fit.reach * ROUNDING] = NOISE
        if "roles" in per_point:
            per_point["roles"][labels == NOISE] = "noise"
        if "linkage" in fit.details:
            per_point["leaves"] = self.assignment
        if "tree" in fit.details:
            self._expand_tree(fit.details["tree"], np.bincount(labels) if fit.classify else None)
        rows = {name: self.rows[chosen] for name, chosen in fit.rows.items()}
        fit = replace(fit, labels=labels, per_point=per_point, rows=rows)
        if fit.outliers is not None:
            fit.outliers = np.flatnonzero(np.isin(self.assignment, fit.outliers))
        if fit.groups is not None:
            cells = members(self.assignment, len(self.rows))
            fit.groups = [np.sort(np.concatenate([cells[i] for i in g])) for g in fit.groups]
        return fit

    def _expand_tree(self, node: dict[str, Any], sizes: Ints | None) -> None:
        """Give points their own rows. `sizes` are the clusters', if rules labelled the points."""
        for child in node["children"]:
            self._expand_tree(child, sizes)
        if "splinter" in node:
            node["splinter"] = self.rows[node["splinter"]]
        if sizes is not None and node["children"]:
            node["size"] = sum(child["size"] for child in node["children"])
        elif sizes is not None and "cluster" in node:
            node["size"] = int(sizes[node["cluster"]])


def reduce(problem: Problem, size: int, summary: str) -> Reduction:
    """Summarise by the means of small cells, or by a random sample and its nearest points."""
    if summary == "means":
        assignment = _cells(problem, size)
        count = int(assignment.max()) + 1
        centres, mass = lloyd.means(problem.points, problem.weights, assignment, count)
        rows = np.empty(count, np.int64)
        rows[assignment] = np.arange(len(problem))
        space = replace(problem.space, points=centres)
        cells = replace(problem.take(rows), space=space, weights=mass)
        return Reduction(replace(cells, counts=np.bincount(assignment)), assignment, rows)
    rows = sample_rows(len(problem), size, problem.seed)
    sample = problem.take(rows)
    dists, assignment = neighbours.closest(sample.space, problem.points)
    assignment[rows] = np.arange(size)
    if summary == "weighted sample":
        sample = replace(sample, weights=np.bincount(assignment, problem.weights).astype(float))
    return Reduction(replace(sample, counts=np.bincount(assignment)), assignment, rows, dists)


def _cells(problem: Problem, size: int) -> Ints:
    """Cut the points into at most `size` cells by two levels of k-means.

    A point is measured against about 2 sqrt(size) centres, where one level would need `size`.
    """
    points, weights, rng = problem.points, problem.weights, problem.rng()
    count = size if size <= 64 else int(np.sqrt(size))
    coarse = _quantise(points, weights, lloyd.coreset(points, weights, 5000, rng), count, rng)
    count = len(coarse.centres)
    errors = lloyd.squared_errors(points, coarse.centres, coarse.labels)
    claims = np.sqrt(np.bincount(coarse.labels, weights * errors, count))
    quotas = 1 + np.diff(
        np.rint(np.append(0, claims.cumsum()) / (claims.sum() or 1) * (size - count))
    )
    cells, made = np.empty(len(points), np.int64), 0
    for done, (rows, quota) in enumerate(zip(members(coarse.labels, count), quotas, strict=True)):
        problem.report(done / count)
        if len(rows):
            few = rows[sample_rows(len(rows), 8 * int(quota), problem.seed)]
            few = np.append(few, rows[errors[rows].argmax()])
            inside = points.take(rows, axis=0), weights[rows]
            fine = _quantise(*inside, (points[few], weights[few]), int(quota), rng).labels
            used = np.bincount(fine) > 0
            cells[rows] = made + (used.cumsum() - 1)[fine]
            made += int(used.sum())
    return cells


def _quantise(
    points: Floats, weights: Floats, sample: tuple[Floats, Floats], k: int, rng: np.random.Generator
) -> lloyd.Solution:
    """Assign the points to rough k-means centres of a weighted sample."""
    starts = sample[0][lloyd.seed(Space.euclidean(sample[0], squared=True), sample[1], k, rng)]
    return lloyd.lloyd(points, weights, lloyd.lloyd(*sample, starts, 3).centres, max_iter=0)
