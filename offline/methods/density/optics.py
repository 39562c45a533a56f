"""OPTICS (Ankerst, Breunig, Kriegel and Sander, 1999).

The cut at eps gives exactly DBSCAN's clusters, since border points are placed as they are there.
"""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from offline.algorithm import Algorithm, Cost, Size
from offline.arrays import NOISE, renumber
from offline.geometry.distances import REACHABLE
from offline.geometry.neighbours import core_distances
from offline.geometry.space import ROUNDING
from offline.methods.density.dbscan import MIN_SAMPLES, MinSamples, with_borders
from offline.problem import Fit, Problem
from offline.selection.distinct import distinct
from offline.selection.radius import default_min_samples, estimate_eps
from offline.trees.spanning import walk


class Optics(Algorithm):
    """OPTICS: orders the points so that clusters show as valleys in their reachability."""

    name = "optics"
    takes = "distances"
    weighted = True
    complexity = "n²; memory n"
    warm_up_params: ClassVar = {"eps": 1}

    eps: float | None = Field(
        default=None,
        ge=0,
        description="Clusters are the valleys below this reachability. Omitted: estimated.",
    )
    min_samples: MinSamples = None
    xi: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="In place of eps: clusters are valleys whose walls are this steep.",
    )
    max_eps: float | None = Field(
        default=None, gt=0, description="Points farther apart than this do not reach each other."
    )

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.eps is not None and self.xi is not None:
            raise ValueError("give eps or xi, not both")
        if self.eps is not None and self.max_eps is not None and self.eps > self.max_eps:
            raise ValueError("eps must not exceed max_eps")
        return self

    def reduce_by(self, metric: str) -> Literal["weighted sample", "sample"]:
        return "sample" if self.eps is None else "weighted sample"

    def cost(self, size: Size) -> Cost:
        return Cost(size.n * (300 + 24 * size.d), size.all_pairs / 2 + size.search)

    def fit(self, problem: Problem) -> Fit:
        eps, limit = self.eps, self.max_eps or np.inf
        if eps is not None:
            min_samples = self.min_samples or MIN_SAMPLES
        elif self.xi is not None:
            min_samples = self.min_samples or default_min_samples(distinct(problem).problem)
        else:
            eps, min_samples = estimate_eps(problem.stage(0, 0.3), self.min_samples)
            eps = min(eps, limit)
        core = core_distances(problem.space, problem.weights, min_samples)
        steps = walk(
            problem.space, REACHABLE, problem.stage(0.3, 1).report, core, 0, limit * ROUNDING
        )
        position = np.argsort(steps.target)
        reachability = steps.length[position]
        if eps is None:
            from sklearn.cluster import cluster_optics_xi

            count = int(
                np.clip(round(min_samples / problem.weights.mean()), 2, max(len(problem), 2))
            )
            labels = np.full(len(problem), NOISE)
            if np.isfinite(reachability).any():
                labels, _ = cluster_optics_xi(
                    reachability=np.maximum(reachability, 1e-150),  # it divides by them
                    predecessor=steps.source[position],
                    ordering=steps.target,
                    min_samples=count,
                    xi=self.xi,
                )
            result = Fit(renumber(labels))
        else:
            is_core = core <= eps * ROUNDING
            valleys = (steps.length > eps * ROUNDING).cumsum()[position]
            result = with_borders(problem.space, np.where(is_core, valleys, NOISE), is_core, eps)
            result.estimated["eps"] = eps
        result.estimated["min_samples"] = min_samples
        core = np.where(core <= limit * ROUNDING, core, np.inf)
        result.per_point |= {"reachability": reachability, "core_distances": core}
        result.rows["ordering"] = steps.target
        return result
