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
from offline.methods.density.dbscan import MinSamples, min_samples_for, with_borders
from offline.problem import Fit, Problem
from offline.selection.radius import plateau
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
        min_samples, limit = (
            min_samples_for(problem, self.min_samples, self.eps),
            self.max_eps or np.inf,
        )
        core = core_distances(problem.space, problem.weights, min_samples)
        steps = walk(
            problem.space, REACHABLE, problem.stage(0.1, 0.7).report, core, 0, limit * ROUNDING
        )
        position = np.argsort(steps.target)
        reachability = steps.length[position]
        if self.xi is not None:
            from sklearn.cluster import cluster_optics_xi

            count = int(
                np.clip(round(min_samples / problem.weights.mean()), 2, max(len(problem), 2))
            )
            labels = np.full(len(problem), NOISE)
            if np.isfinite(reachability).any():
                labels, _ = cluster_optics_xi(
                    reachability=np.maximum(reachability, 1e-150),  # it divides by these
                    predecessor=steps.source[position],
                    ordering=steps.target,
                    min_samples=count,
                    xi=self.xi,
                )
            result = Fit(renumber(labels))
        else:
            eps = self.eps
            if eps is None:
                eps = min(plateau(problem.stage(0.7, 1), min_samples, core).radius, limit)
            is_core = core <= eps * ROUNDING
            valleys = (steps.length > eps * ROUNDING).cumsum()[position]
            result = with_borders(problem.space, np.where(is_core, valleys, NOISE), is_core, eps)
            result.estimated["eps"] = eps
        result.estimated["min_samples"] = min_samples
        core = np.where(core <= limit * ROUNDING, core, np.inf)
        result.per_point |= {"reachability": reachability, "core_distances": core}
        result.rows["ordering"] = steps.target
        return result
