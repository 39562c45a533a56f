"""Chooses the number of clusters, and draws the curves that show why."""

import itertools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc

from offline.algorithm import WithK
from offline.arrays import Ints, sample_rows
from offline.geometry import lloyd
from offline.geometry.space import Space
from offline.problem import Fit, Problem
from offline.selection.distinct import distinct
from offline.selection.whole_numbers import spread_whole_numbers
from offline.validity import silhouette
from offline.validity.squares import sums_of_squares

CURVE_POINTS = 5000
"""The curves are drawn from at most this many points."""
LEVEL = 0.05
"""The significance level of every test."""

_SILHOUETTE_POINTS = 1500
_NULL_POINTS = 500
_NULL_ERRORS = 4  # standard errors to beat a uniform scatter by, since the best of many k competes
_WIDEST_MARGIN = 0.1  # or a handful of points could never be split
_KEPT = 0.6  # of the best silhouette, by a larger k that may take its place

Partition = Callable[[int], Ints]


class Choice(NamedTuple):
    """A number of clusters, the reason for it in a sentence, and the curves behind that."""

    k: int
    reason: str
    curves: dict[str, list[Any]]


@dataclass
class _Step:
    k: int
    silhouette: float | None
    sse: float | None = None
    calinski_harabasz: float | None = None
    sse_p_value: float | None = None
    significant: bool | None = None


class Curves:
    """The indices of `partition(k)` on the distinct points, for each k that has been tried."""

    def __init__(self, problem: Problem, partition: Partition, params: WithK) -> None:
        self.sample_rows = sample_rows(len(problem), CURVE_POINTS, problem.seed)
        self.sample = problem.sample(CURVE_POINTS)
        points = distinct(self.sample)
        self.problem = spread_whole_numbers(points.counted_once)
        self.rows = self.sample_rows[points.rows]
        self.is_altered = self.problem.space is not self.sample.space
        self.partition, self.top = partition, largest_k(self.problem, params)
        self.errors: dict[int, float] = {}
        """The SSE of the distinct points. A step's `sse` counts every copy."""
        self.scored = sample_rows(len(self.rows), _SILHOUETTE_POINTS, problem.seed)
        self.dists = self.problem.space.take(self.scored).matrix()
        self.steps: dict[int, _Step] = {}

    def add(self, k: int) -> None:
        """Score k clusters. If the method cannot make that many, lower `top` to what it made."""
        if k in self.steps:
            return
        labels, problem = self.partition(k), self.problem
        if (made := int(labels.max()) + 1) < k:
            self.top = min(self.top, made)
        sampled, labels = labels[self.sample_rows], labels[self.rows]
        width = silhouette.from_matrix(
            self.dists, problem.weights[self.scored], labels[self.scored]
        )
        step = self.steps[k] = _Step(k, width)
        if problem.space.has_coordinates and labels.max() >= 0:
            squares = sums_of_squares(problem.points, problem.weights, labels)
            self.errors[k], step.calinski_harabasz = squares.cohesion, squares.calinski_harabasz
            if self.is_altered:
                squares = sums_of_squares(self.sample.points, self.sample.weights, sampled)
            step.sse = squares.cohesion

    def table(self) -> dict[str, list[Any]]:
        """A list per curve, by rising k, with each drop in SSE tested against the k before."""
        steps = [self.steps[k] for k in sorted(self.steps)]
        n, d = self.problem.points.shape
        for before, step in itertools.pairwise(steps):
            coarse, fine = self.errors.get(before.k), self.errors.get(step.k)
            if coarse and fine is not None:
                step.sse_p_value = _beale(before.k, coarse, step.k, fine, n, d)
                step.significant = step.sse_p_value < LEVEL
        return {name: [getattr(step, name) for step in steps] for name in asdict(steps[0])}

    def best(self, index: str) -> _Step:
        return max(self.steps.values(), key=lambda step: (getattr(step, index) or -1, -step.k))


def _beale(fewer: int, before: float, more: int, after: float, n: int, d: int) -> float:
    """The p-value of Beale's F test that `more` clusters fit no better than chance allows."""
    if after <= 0:
        return 0.0 if more < n else 1.0
    expected = (n - fewer) / (n - more) * (more / fewer) ** (2 / d) - 1
    statistic = max(before - after, 0) / after / expected
    return float(fdtrc(d * (more - fewer), d * (n - more), statistic))


def candidate_ks(top: int) -> list[int]:
    """Every k to 12, then steps of about a sixth, up to `top`."""
    ks = [1]
    while ks[-1] < top:
        ks.append(min(ks[-1] + max(ks[-1] // 6, 1), top))
    return ks


def largest_k(problem: Problem, params: WithK) -> int:
    """The most clusters worth trying: they should average three points."""
    return min(params.max_k, max(len(problem) // 3, min(len(problem) - 1, 3), 1))


def _by_indices(curves: Curves) -> tuple[int, str]:
    """The k of best silhouette, unless a larger one is a clear elbow with a better variance ratio.

    The silhouette alone would stop at groups of clusters that lie far from each other.
    """
    for index in ("silhouette", "calinski_harabasz"):
        while missing := set(around(curves.best(index).k, curves.top)) - curves.steps.keys():
            for k in sorted(missing):
                curves.add(k)
    curves.table()
    best = peak = curves.best("silhouette")
    if best.silhouette is None or best.silhouette <= 0:
        return 1, "No split has a silhouette above 0."
    finer = [
        step
        for step in curves.steps.values()
        if step.k > best.k and step.significant and (step.silhouette or 0) > _KEPT * best.silhouette
    ]
    best = max([best, *finer], key=lambda step: step.calinski_harabasz or 0)
    why = f"The silhouette is highest at {peak.k}"
    if best is not peak:
        why += (
            f", but {best.k} keeps most of it, with a significant drop in SSE and a higher "
            "Calinski-Harabasz index"
        )
    # Take the first of the best few whose silhouette beats that of a uniform scatter.
    others = sorted(curves.steps.values(), key=lambda step: -(step.silhouette or 0))
    for step in [best, *others[:4]]:
        if step.silhouette and step.silhouette > _null_silhouette(curves.problem, step.k):
            if step is not best:
                why += (
                    f". At {best.k} it is no higher than evenly scattered points would give, and "
                    f"{step.k} is the best at which it is"
                )
            return step.k, f"{why}.{_dissent(curves, step.k, peak)}"
    return 1, (
        f"The silhouette is highest at {peak.k}, but its best values are no higher than evenly "
        "scattered points would give."
    )


def _dissent(curves: Curves, chosen: int, peak: _Step) -> str:
    """A sentence on why Calinski-Harabasz was not followed, if it is highest at another k."""
    rival = curves.best("calinski_harabasz")
    if rival.k == chosen or not rival.calinski_harabasz:
        return ""
    if rival.k < peak.k:
        cause = "it can only raise the silhouette's choice"
    elif (rival.silhouette or 0) <= _KEPT * (peak.silhouette or 0):
        cause = "the silhouette has fallen too far there"
    elif not rival.significant:
        cause = "the drop in SSE there is not significant"
    else:
        return ""  # it lost to the even scatter, as has been said
    return f" Calinski-Harabasz is highest at {rival.k}, but {cause}."


def _is_elbow(curves: Curves, k: int) -> bool:
    """Whether the drop in SSE at k is significant, and the variance ratio peaks there."""
    peak, last = curves.best("calinski_harabasz"), curves.steps[max(curves.steps)]
    falls = (last.calinski_harabasz or 0) < 0.95 * (peak.calinski_harabasz or 0)
    return bool(peak.k == k and peak.significant and falls)


def around(k: int, top: int) -> range:
    """The ks to try beside the best so far."""
    return range(max(k - 2, 1), min(k + 2, top) + 1)


def _null_silhouette(problem: Problem, k: int) -> float:
    """What k-means reaches on a uniform box with the same spread along each principal axis.

    Few or unequal points score higher by chance, so the box has as many, of the same weights.
    """
    if not problem.space.has_means:
        return 0.0
    rng, points = problem.rng(), problem.sample(_NULL_POINTS).points
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    metric = problem.space.metric._replace(mismatch=np.zeros(len(spreads)))
    weights, widths = problem.sample(max(_NULL_POINTS, 10 * k)).weights, []
    for _ in range(min(math.ceil(_NULL_POINTS / len(weights)), 10)):
        box = rng.random((len(weights), len(spreads))) * spreads
        starts = box[lloyd.seed(Space.euclidean(box, squared=True), weights, k, rng)]
        labels = lloyd.lloyd(box, weights, starts).labels
        found = silhouette.each_from_matrix(Space(box, metric).matrix(), weights, labels)
        widths.append(np.zeros(len(box)) if found is None else found)
    error = float(np.std(widths)) / math.sqrt(min(len(problem), _SILHOUETTE_POINTS))
    margin = max(min(_NULL_ERRORS * error, _WIDEST_MARGIN), 0.2 / math.sqrt(len(problem)))
    return float(np.average(widths, axis=1, weights=weights).mean()) + 0.01 + margin


def shape_reason(k: int) -> str:
    return (
        f"The merges have a clear gap at {k}. It outweighs the curves, which favour round shapes."
    )


def choose(
    problem: Problem, params: WithK, partition: Partition, own_choice: int | None = None
) -> Choice:
    """The best k.

    The indices favour round clusters, so a method that follows shapes brings its `own_choice`,
    which stands unless they show a clear elbow at a larger k.
    """
    curves = Curves(problem, partition, params)
    for k in candidate_ks(curves.top):
        problem.report(min(k / curves.top, 1))
        curves.add(min(k, curves.top))
    chosen, reason = _by_indices(curves)
    if own_choice and not (chosen > own_choice and _is_elbow(curves, chosen)):
        chosen, reason = own_choice, reason if chosen == own_choice else shape_reason(own_choice)
        curves.add(min(chosen, curves.top))
    return Choice(chosen, reason, curves.table())


def with_curves(fit: Fit, choice: Choice, points: int) -> Fit:
    """Record a chosen k in the fit of `points` points."""
    fit.estimated["k"], fit.details["k_reason"], fit.details["curves"] = choice
    if points > _SILHOUETTE_POINTS:
        fit.sampled["curves.silhouette"] = _SILHOUETTE_POINTS
    if points > CURVE_POINTS:
        fit.sampled["curves"] = CURVE_POINTS
    return fit


def fit_flat(
    problem: Problem,
    params: WithK,
    fit: Callable[[Problem, int], Fit],
    trial: Callable[[Problem], Partition],
    trial_points: int = CURVE_POINTS,
) -> Fit:
    """Run a method that starts afresh for each k. "auto" first runs `trial` on a sample."""
    if params.k != "auto":
        return fit(problem, params.k)
    sample = problem.stage(0, 0.7).sample(trial_points)
    choice = choose(sample, params, trial(sample.stage(0, 0)))
    chosen = with_curves(fit(problem.stage(0.7, 1), choice.k), choice, len(problem))
    if len(sample) < len(problem):
        chosen.sampled["curves"] = len(sample)
    return chosen


def fit_nested(
    problem: Problem, params: WithK, partition: Partition, own_choice: int | None = None
) -> Fit:
    """Cut a hierarchy that is already built."""
    if params.k != "auto":
        return Fit(partition(params.k))
    choice = choose(problem.stage(0.9, 1), params, partition, own_choice)
    return with_curves(Fit(partition(choice.k)), choice, len(problem))
