"""Runs a plan."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from offline.inputs.data import as_data
from offline.inputs.features import encode
from offline.inputs.options import Options
from offline.job.planning import Plan, parse, plan
from offline.job.result import Result

if TYPE_CHECKING:
    from offline.problem import Problem

Progress = Callable[[float, str], None]


def cluster(
    X: Any,
    algorithm: str,
    *,
    metric: str | None = None,
    scale: str = "none",
    weights: Any = None,
    truth: Sequence[Any] | None = None,
    feature_weights: Mapping[str, float] | None = None,
    reduce: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **params: Any,
) -> Result:
    """Cluster an array `[n, d]`, a list of rows, a data frame or a `Data`.

    `params` are the algorithm's, or further `Options`. With `metric="precomputed"`, X is a
    matrix of distances. The columns of an array are named x0, x1 and so on.

    >>> cluster([0, 1, 2, 10, 11, 20, 22], "kmeans", k=3).labels.tolist()
    [0, 0, 0, 1, 1, 2, 2]
    """
    data = as_data(X)
    if metric == "precomputed" and data is not X:
        data = replace(data, numeric=None, numeric_names=(), distances=data.numeric)
    if weights is not None:
        data = replace(data, weights=weights)
    if truth is not None:
        data = replace(data, truth=truth)
    options = {name: params.pop(name) for name in Options.model_fields if name in params}
    options |= {"metric": metric, "scale": scale, "feature_weights": feature_weights}
    options |= {"reduce": reduce, "seed": seed}
    return run(plan(data, algorithm, params, parse(Options, options, algorithm)), progress)


def run(plan: Plan, progress: Progress | None = None) -> Result:
    """Run a plan. `progress` gets the share done and the stage; an exception from it ends the run.

    The result's indices are computed when they are first asked for.
    """
    from offline.job.reduction import reduce

    report = _Reporter(progress)
    report.begin("preparing", 0, 0.05)
    problem = _prepare(plan, report)
    method, reduced = plan.params, None
    if plan.reduces and plan.options.reduce:
        report.begin("reducing", 0.05, 0.4)
        summary = method.reduce_by(plan.metric)
        reduction = reduce(problem, plan.options.reduce, summary)
        reduced = {"points": len(problem), "representatives": len(reduction.rows), "by": summary}
        report.begin("clustering", 0.4, 0.9)
        fit = method.for_representatives(reduction.assignment).fit(reduction.problem)
        fit = reduction.expand(fit, problem)
    else:
        report.begin("clustering", 0.05, 0.9)
        fit = method.fit(problem)
    report.begin("scoring", 0.9, 1)
    return Result(plan, replace(problem, report=_Reporter(None)), fit, reduced)


def _prepare(plan: Plan, report: Callable[[float], None]) -> Problem:
    from offline.geometry import embedding
    from offline.problem import Problem

    data, options = plan.data, plan.options
    weights = np.ones(len(data)) if data.weights is None else np.array(data.weights)
    features = encode(data, options, weights)
    if data.matrix is None:
        space = embedding.embed(features, plan.metric, options.p, weights)
    else:
        space = embedding.matrix_space(data)
    max_similarity = (
        None if data.similarities is None else embedding.max_similarity(data.similarities)
    )
    return Problem(
        space, features, weights, plan.metric, options.seed, report, max_similarity, data.model
    )


class _Reporter:
    """Passes on progress within a stage, never backwards and at most once a percent."""

    def __init__(self, progress: Progress | None) -> None:
        self.progress, self.told = progress, 0.0
        self.stage, self.start, self.end = "", 0.0, 0.0

    def begin(self, stage: str, start: float, end: float) -> None:
        self.stage, self.start, self.end, self.told = stage, start, end, -1.0
        self(0)

    def __call__(self, done: float) -> None:
        share = min(float(self.start + done * (self.end - self.start)), self.end)
        if self.progress and share >= self.told + 0.01:
            self.told = share
            self.progress(share, self.stage)
