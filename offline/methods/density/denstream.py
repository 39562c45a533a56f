"""DenStream's macro step (Cao, Ester, Qian and Zhou, 2006), on a copy of a stream's model.

Without a saved model, one is first learnt from the points, with no fading. The classic links
depend on epsilon as DBSCAN does on eps, so for them it is estimated in the same way.
"""

from dataclasses import replace
from typing import Literal

from pydantic import Field

import stream_algos
from offline.algorithm import Algorithm, Cost, Size
from offline.arrays import Floats, chunks
from offline.errors import BadRequest
from offline.geometry.space import Space
from offline.problem import Fit, Problem
from offline.selection.radius import estimate_eps

_ESTIMATE_POINTS = 2000


class DenStream(Algorithm):
    """DenStream's macro step, on a stream's live micro-clusters or on ones learnt from points."""

    name = "denstream"
    takes = "coordinates"
    weighted = True
    complexity = "n d per micro-cluster"
    reducible = False
    uses_stream_model = True

    link: Literal["auto", "radii", "epsilon"] = Field(
        default="auto",
        description="Micro-clusters are joined by a cut of their tree (auto), when they touch "
        "(radii), or within twice epsilon (epsilon).",
    )

    def cost(self, size: Size) -> Cost:
        return Cost(size.n * (64 + 16 * size.d), 0.1 + size.n * 1000 * size.pair)

    def fit(self, problem: Problem) -> Fit:
        saved = problem.model
        points = problem.features.raw if saved or problem.metric == "haversine" else problem.points
        try:
            model = (
                stream_algos.DenStream.from_bytes(saved)
                if saved
                else _learn(problem, points, self.link)
            )
            labels, groups = model.predict_by(points, self.link), model.macro(self.link)
        except ValueError as error:
            raise BadRequest(f"denstream cannot use this model or these points: {error}") from error
        cells = model.micro_clusters()
        fields = ("id", "potential", "weight", "radius", "center")
        micro_clusters = {name: getattr(cells, name) for name in fields} | {"cluster": groups}
        return Fit(labels, details={"micro_clusters": micro_clusters, "epsilon": model.epsilon})


def _learn(problem: Problem, points: Floats, link: str) -> stream_algos.DenStream:
    epsilon = None
    if link != "auto":
        sample = problem.sample(_ESTIMATE_POINTS).stage(0, 0)
        if problem.metric != "haversine":
            sample = replace(sample, space=Space.euclidean(sample.points))
        epsilon = estimate_eps(sample)[0] or None
    metric: stream_algos.Metric = "haversine" if problem.metric == "haversine" else "euclidean"
    model = stream_algos.DenStream(None, metric, "none", epsilon=epsilon)
    order = problem.rng().permutation(len(points))  # sorted rows would look like drift
    for part in chunks(len(order), 50_000):
        problem.report(part.start / len(order))
        model.learn(points[order[part]], problem.weights[order[part]], labels=False)
    return model
