"""A Gaussian mixture by EM (Dempster, Laird and Rubin, 1977), started from k-means.

It is written here for point weights and hard assignment. The floor under each variance follows
the spread of its own column, so that no unit of measurement is special and no fit collapses.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import chdtrc

from offline.algorithm import Cost, MaxIter, Size, WithK
from offline.arrays import Floats, Ints, chunks
from offline.methods.centres import kmeans
from offline.methods.centres.kmeans import KMeans
from offline.problem import Fit, Problem, soft_fit
from offline.selection.cluster_count import (
    CURVE_POINTS,
    Choice,
    Curves,
    around,
    candidate_ks,
    with_curves,
)
from offline.selection.distinct import distinct

_REPORTED_ENTRIES = 100_000
_ROUGHNESS = 0.05
"""A trial of k stops at gains below this share of what BIC charges for a component."""


class _Columns(NamedTuple):
    values: Floats
    """`[d, n]`, less their means."""
    squares: Floats
    weights: Floats
    """With a mean of 1."""

    @classmethod
    def of(cls, problem: Problem) -> "_Columns":
        values = np.subtract(problem.points.T, problem.points[0, :, None], order="C")
        values -= values.mean(axis=1, keepdims=True)
        return cls(values, np.square(values), problem.weights / problem.weights.mean())


class _Mixture(NamedTuple):
    shares: Floats
    means: Floats
    covariances: Floats
    """`[k, d, d]`, or the diagonals `[k, d]`."""


@dataclass(frozen=True)
class _Solution:
    mixture: _Mixture
    memberships: Floats
    log_likelihood: float
    free_parameters: int
    iterations: int
    converged: bool

    @property
    def bic(self) -> float:
        n = self.memberships.shape[1]
        return float(self.free_parameters * np.log(n) - 2 * self.log_likelihood)


class GaussianMixture(WithK):
    """A mixture of Gaussians fitted by EM: elliptical clusters that may overlap."""

    name = "gaussian_mixture"
    takes = "coordinates"
    weighted = True
    complexity = "n k d² per iteration; n k d if diag or spherical"

    covariance_type: Literal["auto", "full", "tied", "diag", "spherical"] = Field(
        default="auto",
        description="The shape of a component. auto is full, or diag above 50 columns or with "
        "fewer than 5 points a column.",
    )
    hard: bool = Field(
        default=False, description="At each step, give each point wholly to its likeliest one."
    )
    max_iter: MaxIter = 200
    tol: float = Field(
        default=1e-3, ge=0, description="Stop when the mean log-likelihood gains less than this."
    )

    def shape(self, n: int, d: int) -> str:
        """The covariance type that applies to n points of d columns."""
        if self.covariance_type != "auto":
            return self.covariance_type
        return "full" if d <= 50 and n >= 5 * d else "diag"

    def cost(self, size: Size) -> Cost:
        entries = size.d ** (2 if self.shape(size.n, size.d) in ("full", "tied") else 1)
        k = self.likely_k
        step = k * (1e-8 + 2e-10 * size.d + 1e-10 * entries)
        steps = min(self.max_iter, 15) * (size.n + (self.k == "auto") * 5 * min(size.n, 5000))
        memory = size.n * (64 * k + 24 * size.d) + 48 * k * (entries + size.reduced_from)
        return Cost(memory, steps * step)

    def fit(self, problem: Problem) -> Fit:
        shape = self.shape(*problem.points.shape)
        if self.k == "auto":
            choice = _choose(problem, self, shape)
            k = choice.k
        else:
            choice, k = None, self.k
        final = problem.stage(0.7 if choice else 0, 1)
        start = kmeans.solve(final.stage(0, 0.1), k).labels
        solution = _solve(_Columns.of(final), start, self, shape, final.report)
        result, order = soft_fit(solution.memberships)
        result.estimated = {"covariance_type": shape}
        result.per_cluster = {"share": solution.mixture.shares[order].tolist()}
        if solution.mixture.covariances.size <= _REPORTED_ENTRIES:
            result.per_cluster["covariance"] = list(solution.mixture.covariances[order])
        result.details = {
            "iterations": solution.iterations,
            "stopped_by": "tolerance" if solution.converged else "max_iter",
            "log_likelihood": solution.log_likelihood,
            "bic": solution.bic,
        }
        return with_curves(result, choice, len(problem)) if choice else result


def _choose(problem: Problem, params: GaussianMixture, shape: str) -> Choice:
    """The k of least BIC, trying ever more until several have not helped, then those beside it."""
    points = distinct(problem.sample(CURVE_POINTS).stage(0, 0))
    sample = points.counted_once
    (n, d), columns = sample.points.shape, _Columns.of(sample)
    start = kmeans.trial(sample, KMeans().max_iter)
    # A gain far below what BIC charges for a component cannot change the choice.
    charge = (_free_parameters(shape, 2, d) - _free_parameters(shape, 1, d)) * np.log(n) / (2 * n)
    rough = params.model_copy(update={"tol": max(params.tol, _ROUGHNESS * charge)})
    tried: dict[int, _Solution] = {}

    def partition(k: int) -> Ints:
        # With a floor that fell as k rose, a component on one value would reward every further k.
        tried[k] = _solve(columns, start(k), rough, shape, sample.report, floor_share=0)
        return np.asarray(tried[k].memberships.argmax(axis=0)[points.assignment])

    curves = Curves(problem.sample(CURVE_POINTS), partition, params)
    # A component of very few points has a spuriously small covariance.
    enough = min(2 * d + 2 if shape == "full" else 4, n / 3.5)

    def best_yet() -> int:
        trusted = [k for k in tried if k == 1 or tried[k].memberships.sum(1).min() > enough - 0.5]
        return min(sorted(trusted), key=lambda k: tried[k].bic)

    top = curves.top
    for k in candidate_ks(top):
        problem.report(0.7 * k / (k + 8))
        curves.add(k)
        if k >= (best := best_yet()) + max(4, best // 4):
            break
    while missing := set(around(best := best_yet(), top)) - tried.keys():
        for k in sorted(missing):
            curves.add(k)
    solutions = [tried[k] for k in sorted(tried)]
    likelihoods = np.array([solution.log_likelihood for solution in solutions])
    ratios = np.maximum(2 * np.diff(likelihoods), 0)
    freedom = np.maximum(np.diff([solution.free_parameters for solution in solutions]), 1)
    bics = [solution.bic for solution in solutions]
    if (lowest := sorted(tried)[int(np.argmin(bics))]) == best:
        reason = f"BIC is lowest at {best}. The other curves do not decide a mixture's k."
    else:
        reason = (
            f"BIC is lowest at {lowest}, but that has a component of too few points to trust. "
            f"{best} is the best without one."
        )
    table = curves.table() | {
        "bic": bics,
        "log_likelihood": likelihoods.tolist(),
        "likelihood_ratio": [None, *ratios],
        "likelihood_ratio_p_value": [None, *chdtrc(freedom, ratios)],
    }
    return Choice(best, reason, table)


def _solve(
    columns: _Columns,
    labels: Ints,
    params: GaussianMixture,
    shape: str,
    report: Callable[[float], None],
    floor_share: float = 1e-6,
) -> _Solution:
    """EM, from these clusters."""
    memberships = (labels == np.flatnonzero(np.bincount(labels))[:, None]).astype(np.float64)
    (d, n), k = columns.values.shape, len(memberships)
    floor = _variance_floor(columns, memberships, floor_share)
    likelihood, iterations, converged = -np.inf, 0, False
    while iterations < params.max_iter and not converged:
        report(iterations / (iterations + 10))
        mixture = _maximise(columns, memberships, shape, floor)
        before, likelihood = likelihood, _expect(columns, mixture, params.hard, memberships)
        iterations, converged = iterations + 1, abs(likelihood - before) <= params.tol * n
    free = _free_parameters(shape, k, d)
    return _Solution(mixture, memberships, likelihood, free, iterations, converged)


def _free_parameters(shape: str, k: int, d: int) -> int:
    triangle = d * (d + 1) // 2
    spread = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}[shape]
    return k * d + k - 1 + spread


def _variance_floor(columns: _Columns, memberships: Floats, share: float) -> Floats:
    """This share of each column's variance within the starting clusters, and never 0."""
    start = _maximise(columns, memberships, "diag", np.zeros(len(columns.values)))
    within = start.shares @ start.covariances
    total = within + start.shares @ np.square(start.means)
    floor: Floats = share * within + 1e-11 * total
    return np.where(floor > 0, floor, floor.max() or 1e-6)


def _maximise(points: _Columns, memberships: Floats, shape: str, floor: Floats) -> _Mixture:
    columns, squares, weights = points
    (d, n), k = columns.shape, len(memberships)
    weighted = memberships * weights
    mass = weighted.sum(axis=1) + 1e-300
    means, shares = weighted @ columns.T / mass[:, None], mass / mass.sum()
    if shape in ("diag", "spherical"):
        variances = np.maximum(weighted @ squares.T / mass[:, None] - np.square(means), 0) + floor
        if shape == "spherical":
            variances[:] = variances.mean(axis=1, keepdims=True)
        return _Mixture(shares, means, variances)
    covariances = np.zeros((k, d, d))
    for part in chunks(n, 65_536 // (k * d) + 128):
        offsets = columns[:, part] - means[:, :, None]
        covariances += (offsets * weighted[:, None, part]) @ offsets.transpose(0, 2, 1)
    covariances /= mass[:, None, None]
    if shape == "tied":
        covariances[:] = np.tensordot(shares, covariances, 1)
    return _Mixture(shares, means, covariances + np.diag(floor))


def _expect(points: _Columns, mixture: _Mixture, hard: bool, out: Floats) -> float:
    """Fill `out[k, n]` with the memberships, and return the log-likelihood."""
    columns, squares, weights = points
    (d, n), (shares, means, covariances) = columns.shape, mixture
    full = covariances.ndim == 3
    if full:
        factors = np.linalg.cholesky(covariances)
        inverse = np.linalg.inv(factors)
        stacked, shifts = inverse.reshape(-1, d), (inverse @ means[:, :, None]).reshape(-1, 1)
        constant = -np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    else:
        precisions = 1 / covariances
        constant = -(np.log(covariances) + precisions * np.square(means)).sum(axis=1) / 2
    constant += np.log(np.maximum(shares, 1e-300)) - d * np.log(2 * np.pi) / 2
    likelihood = 0.0
    for part in chunks(n, 65_536 // (len(shares) * d if full else d) + 128):
        block = columns[:, part]
        if full:
            whitened = stacked @ block
            whitened -= shifts
            whitened = whitened.reshape(len(shares), d, -1)
            logs = -0.5 * np.einsum("kdn,kdn->kn", whitened, whitened)
        else:
            logs = (precisions * means) @ block - (precisions / 2) @ squares[:, part]
        logs += constant[:, None]
        top = logs.max(axis=0)
        logs -= top
        # The clamp keeps the memberships, and their products, clear of slow subnormal numbers.
        odds = np.exp(np.maximum(logs, -200, out=logs), out=logs)
        totals = odds.sum(axis=0)
        likelihood += weights[part] @ (top + np.log(totals))
        out[:, part] = odds.argmax(0) == np.arange(len(odds))[:, None] if hard else odds / totals
    return float(likelihood)
