"""Monothetic division, after Williams and Lambert (1959) and Chavent (1998).

Each split is the one test, of a value or a threshold, that removes the most impurity from all
the columns together: entropy for nominal ones, squared error for numeric ones. In mixed data
each column's impurity counts as a share of what it has over all the points.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import xlogy

from offline.algorithm import Cost, Size, WithK
from offline.arrays import Bools, Floats, Ints
from offline.inputs.features import Features, deviations
from offline.methods.hierarchies.divisive import Split, divide
from offline.problem import Fit, Problem
from offline.validity.external import contingency

_CUTS = 256
"""The most thresholds tried on one column of one cluster."""


@dataclass(frozen=True)
class _Cluster:
    """The columns whose impurity is measured."""

    weights: Floats
    weighted: Floats
    """Each point's weighted offset from the cluster's mean."""
    codes: Ints
    factors: Floats

    def gains(self, bins: Ints, cumulative: bool) -> Floats:
        """The impurity removed by parting each bin, or all up to each bin, from the rest."""

        def sides(per_bin: Floats) -> Floats:
            return per_bin.cumsum(axis=0) if cumulative else per_bin

        total, count = self.weights.sum(), int(bins.max()) + 1
        mass = sides(np.bincount(bins, self.weights).astype(np.float64))
        others = np.maximum(total - mass, 1e-12 * total)
        selector = contingency(bins, np.arange(len(bins)), np.ones(len(bins)))
        gains = np.square(sides(selector @ self.weighted)).sum(axis=1) * (1 / mass + 1 / others)
        for column, factor in zip(self.codes.T, self.factors, strict=True):
            joint = contingency(bins, column, self.weights)
            whole = joint.sum(axis=0)
            information = _xlogx(total) - _xlogx(whole).sum() - _xlogx(mass) - _xlogx(others)
            if cumulative:
                inside = sides(joint.toarray())
                information += (_xlogx(inside) + _xlogx(whole - inside)).sum(axis=1)
            else:  # a value that a bin lacks stays whole on the other side
                cells = joint.tocoo()
                change = _xlogx(cells.data) + _xlogx(whole[cells.col] - cells.data)
                information += np.bincount(cells.row, change - _xlogx(whole[cells.col]), count)
                information += _xlogx(whole).sum()
            gains += factor * information
        return np.asarray(gains)


def _xlogx(values: Floats | float) -> Floats:
    values = np.maximum(values, 0)
    return np.asarray(xlogy(values, values))


class Monothetic(WithK):
    """Splits on one column at a time, so that each cluster is described by a rule."""

    name = "monothetic"
    takes = "attributes"
    weighted = True
    complexity = "n d² log k"

    def cost(self, size: Size) -> Cost:
        level = size.n * size.d * (1e-7 + 2e-9 * size.d)
        return Cost(size.n * (100 + 40 * size.d), 2 * level * self.largest_k.bit_length())

    def fit(self, problem: Problem) -> Fit:
        features, weights = problem.features, problem.weights
        numeric, factors = features.scaled, features.nominal_factors
        if features.levels and numeric.size:
            spread = deviations(numeric, weights)
            numeric = numeric * features.numeric_factors / np.where(spread > 0, spread, 1)
            shares = [np.bincount(column, weights) / weights.sum() for column in features.codes.T]
            factors = factors / np.array([-_xlogx(share).sum() or 1 for share in shares])

        def propose(rows: Ints) -> tuple[float, Callable[[], Split]]:
            offsets = numeric[rows] - numeric[rows[0]]
            offsets -= weights[rows] @ offsets / weights[rows].sum()
            cluster = _Cluster(
                weights[rows], offsets * weights[rows, None], features.codes[rows], factors
            )
            tests = _tests(features.take(rows), cluster)
            gain, split = max(tests, key=lambda test: test[0], default=(0.0, Split(rows < 0)))
            return gain, lambda: split

        return divide(problem, self, propose)


def _tests(features: Features, cluster: _Cluster) -> Iterator[tuple[float, Split]]:
    """The best test of each column that varies, with the impurity that it removes."""
    for j, (name, levels) in enumerate(features.levels.items()):
        present, bins = np.unique(features.codes[:, j], return_inverse=True)
        if len(present) > 1:
            gains = cluster.gains(bins, cumulative=False)
            best = int((gains >= gains.max() * (1 - 1e-12)).argmax())
            value = json.dumps(levels[present[best]], ensure_ascii=False, default=str)
            rules = f"{name} = {value}", f"{name} != {value}"
            test = partial(_equals, j, present[best])
            yield float(gains[best]), Split(test(features), {"column": name}, rules, test)
    for j, name in enumerate(features.numeric_names):
        distinct = np.unique(values := features.raw[:, j])
        if len(distinct) > 1:
            cuts = _candidate_cuts(distinct)
            gains = cluster.gains(np.searchsorted(distinct[cuts], values), cumulative=True)[:-1]
            cut = cuts[gains.argmax()]
            limit = _roundest(float(distinct[cut]), float(distinct[cut + 1]))
            rules = f"{name} <= {limit!r}", f"{name} > {limit!r}"
            test = partial(_at_most, j, limit)
            yield float(gains.max()), Split(test(features), {"column": name}, rules, test)


def _equals(column: int, code: int, features: Features) -> Bools:
    return np.asarray(features.codes[:, column] == code)


def _at_most(column: int, limit: float, features: Features) -> Bools:
    return features.raw[:, column] <= limit


def _candidate_cuts(distinct: Floats) -> Ints:
    """Where to try cutting: after every value or, if many, at quantiles and the widest gaps."""
    if len(distinct) <= _CUTS:
        return np.arange(len(distinct) - 1)
    widest = np.argpartition(np.diff(distinct), -_CUTS // 2)[-_CUTS // 2 :]
    return np.union1d(widest, np.linspace(0, len(distinct) - 2, _CUTS // 2).astype(np.int64))


def _roundest(low: float, high: float) -> float:
    """A number of few digits near the middle of [low, high)."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    margin = (high - low) / 4
    return next((x for x in rounded if low + margin <= x < high - margin), low)
