"""DenStream's macro step (Cao, Ester, Qian and Zhou, 2006), on a copy of a stream's model.

Without a saved model, one is first learnt from the points, with no fading.
"""

import numpy as np

from offline.arrays import chunks
from offline.catalogue import density
from offline.errors import BadRequest
from offline.problem import Fit, Problem
from stream_algos import DenStream


def fit(problem: Problem, params: density.DenStream) -> Fit:
    live = problem.model is not None
    points = problem.table.raw if live or problem.metric == "haversine" else problem.points
    try:
        model = DenStream.from_bytes(problem.model) if problem.model else _learn(problem, points)
        labels, groups = model.predict_by(points, params.link), model.macro(params.link)
    except ValueError as error:
        raise BadRequest(f"denstream cannot use this model or these points: {error}") from error
    cells = model.micro_clusters()
    fields = ("id", "potential", "weight", "radius", "center")
    micro_clusters = {name: getattr(cells, name) for name in fields} | {"cluster": groups}
    return Fit(labels, details={"micro_clusters": micro_clusters, "epsilon": model.epsilon})


def _learn(problem: Problem, points: np.ndarray) -> DenStream:
    model = DenStream(None, "haversine" if problem.metric == "haversine" else "euclidean", "none")
    order = problem.rng().permutation(len(points))  # a sorted file is no stream
    for part in chunks(len(order), 50_000):
        problem.report(part.start / len(order))
        model.learn(points[order[part]], problem.weights[order[part]], labels=False)
    return model
