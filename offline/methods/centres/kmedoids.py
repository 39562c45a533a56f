"""k-medoids by FasterPAM (Schubert and Rousseeuw, 2021).

One scan of a candidate's distances prices its swap with every medoid, and a gain is taken at
once. On many points the swaps are searched in a sample, as in CLARA, and each medoid is then
improved against its whole cluster.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, MaxIter, Size, WithK
from offline.arrays import Floats, Ints, first_appearance, members, sample_rows
from offline.geometry import lloyd
from offline.geometry.neighbours import closest
from offline.geometry.space import Space
from offline.problem import Fit, Problem
from offline.selection.cluster_count import Partition, fit_flat
from stream_algos.kernels.jit import kernel

_TRIAL_POINTS = 1500
_CANDIDATES = 64


class KMedoids(WithK):
    """k-medoids by PAM swaps: each centre is one of the points, under any metric."""

    name = "kmedoids"
    takes = "distances"
    weighted = True
    complexity = "n² per pass; above `sample` points, n k"
    warm_up_params: ClassVar = {"k": 2}

    max_iter: MaxIter = 100
    sample: int = Field(
        default=4000,
        ge=10,
        le=50_000,
        description="Above this many points, swaps are searched in a sample of this size.",
    )

    def cost(self, size: Size) -> Cost:
        searched = min(size.n, max(self.sample, 2 * self.largest_k)) ** 2
        seconds = searched * (size.pair + 2e-8) + size.n * (self.largest_k + 200) * size.pair
        return Cost(8 * searched + 64 * size.n, seconds + self.seconds_to_choose_k(size))

    def fit(self, problem: Problem) -> Fit:
        def with_k(problem: Problem, k: int) -> Fit:
            rows = sample_rows(len(problem), max(self.sample, 2 * k), problem.seed)
            sample = problem.take(rows)
            starts = 5 if len(rows) <= 500 else 1
            medoids = rows[_search(sample, sample.space.matrix(), k, self.max_iter, starts)]
            if len(rows) < len(problem):
                medoids = _recentred(problem, medoids)
            dists, labels = closest(problem.space.take(medoids), problem.points)
            order = first_appearance(labels, len(medoids))
            return Fit(
                np.argsort(order)[labels],
                rows={"medoids": medoids[order]},
                details={"total_distance": problem.weights @ dists},
                sampled={"kmedoids": len(rows)} if len(rows) < len(problem) else {},
            )

        def trial(problem: Problem) -> Partition:
            dists = problem.space.matrix()
            return lambda k: dists[_search(problem, dists, k, 2, 1)].argmin(axis=0)

        return fit_flat(problem, self, with_k, trial, _TRIAL_POINTS)


def _search(problem: Problem, dists: Floats, k: int, passes: int, starts: int) -> Ints:
    rng, weights, found = problem.rng(), problem.weights, []
    for _ in range(starts):
        medoids = lloyd.seed(Space.of_matrix(dists), weights, k, rng)
        order = rng.permutation(len(dists))
        for done in range(passes):
            problem.report(done / (done + 2))
            if not _swap(dists, weights, medoids, order):
                break
        found.append(medoids)
    return min(found, key=lambda medoids: weights @ dists[medoids].min(axis=0))


@kernel
def _swap(dists: Floats, weights: Floats, medoids: Ints, order: Ints) -> int:
    """Offer each point of `order` a medoid's place; return the number of swaps."""
    n, k = len(dists), len(medoids)
    first, second, owner = np.empty(n), np.empty(n), np.empty(n, np.int64)
    change, swaps, stale, total = np.empty(k), 0, True, 0.0
    for candidate in order:
        if stale:
            total, stale = 0.0, False
            for i in range(n):
                first[i] = second[i] = np.inf
            for m in range(k):
                row = dists[medoids[m]]
                for i in range(n):
                    second[i] = min(second[i], max(row[i], first[i]))
                    owner[i] = m if row[i] < first[i] else owner[i]
                    first[i] = min(first[i], row[i])
            for i in range(n):
                total += weights[i] * first[i]
        row, shared, best = dists[candidate], 0.0, 0
        for m in range(k):
            change[m] = 0.0
        for i in range(n):
            shared += weights[i] * min(row[i] - first[i], 0.0)
            change[owner[i]] += weights[i] * max(min(row[i], second[i]) - first[i], 0.0)
        for m in range(k):
            best = m if change[m] < change[best] else best
        if shared + change[best] < -1e-12 * total:
            medoids[best], swaps, stale = candidate, swaps + 1, True
    return swaps


def _recentred(problem: Problem, medoids: Ints) -> Ints:
    """Replace each medoid by the best, for its whole cluster, of the points nearest to it."""
    dists, labels = closest(problem.space.take(medoids), problem.points)
    for m, rows in enumerate(members(labels, len(medoids))):
        if len(rows):
            candidates = rows[np.argsort(dists[rows], kind="stable")[:_CANDIDATES]]
            blocks = problem.space.take(candidates).blocks(problem.points[rows])
            costs = sum(problem.weights[rows[part]] @ block for part, block in blocks)
            medoids[m] = candidates[np.argmin(costs)]
    return medoids
