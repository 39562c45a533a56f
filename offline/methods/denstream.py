"""DenStream's macro step (Cao, Ester, Qian and Zhou, 2006), on a copy of a stream's model.

Without a saved model, one is first learnt from the points, with no fading. The classic links
depend on epsilon as DBSCAN does on eps, so for them it is estimated in the same way.
"""

from dataclasses import replace

from offline.arrays import Floats, chunks
from offline.catalogue import density
from offline.errors import BadRequest
from offline.estimation import plateau, usual_neighbours
from offline.geometry.space import Space
from offline.problem import Fit, Problem
from stream_algos import DenStream, Metric

_ESTIMATE_POINTS = 2000


def fit(problem: Problem, params: density.DenStream) -> Fit:
    saved = problem.model
    points = problem.table.raw if saved or problem.metric == "haversine" else problem.points
    try:
        model = DenStream.from_bytes(saved) if saved else _learn(problem, points, params.link)
        labels, groups = model.predict_by(points, params.link), model.macro(params.link)
    except ValueError as error:
        raise BadRequest(f"denstream cannot use this model or these points: {error}") from error
    cells = model.micro_clusters()
    fields = ("id", "potential", "weight", "radius", "center")
    micro_clusters = {name: getattr(cells, name) for name in fields} | {"cluster": groups}
    return Fit(labels, details={"micro_clusters": micro_clusters, "epsilon": model.epsilon})


def _learn(problem: Problem, points: Floats, link: str) -> DenStream:
    epsilon = None
    if link != "auto":
        sample = problem.sample(_ESTIMATE_POINTS).stage(0, 0)
        if problem.metric != "haversine":
            sample = replace(sample, space=Space.euclidean(sample.points))
        epsilon = plateau(sample, usual_neighbours(sample)).radius or None
    metric: Metric = "haversine" if problem.metric == "haversine" else "euclidean"
    model = DenStream(None, metric, "none", epsilon=epsilon)
    order = problem.rng().permutation(len(points))  # a sorted file is no stream
    for part in chunks(len(order), 50_000):
        problem.report(part.start / len(order))
        model.learn(points[order[part]], problem.weights[order[part]], labels=False)
    return model
