"""The batch algorithms, on named columns as a server's job takes them."""

from dataclasses import replace
from typing import Any

import offline
from offline.job.planning import parse
from shoal.errors import InvalidArgument, InvalidPoint
from shoal.points.frames import as_value_errors, has_names, tables_of
from shoal.points.job_inputs import JobInputs, JobOptions
from shoal.points.layout import stream_params
from stream_algos.preprocess.stage import Preprocessor


def cluster(X: Any, algorithm: str, *, scale: str = "auto", **arguments: Any) -> offline.Result:
    """Cluster an array (n, d), a list of rows, a data frame or a list of dicts.

    `arguments` are the algorithm's parameters, and `metric`, `weights`, `truth`, `feature_weights`,
    `reduce`, `seed` and `progress`. With `metric="precomputed"`, X is a matrix of distances.

    Named columns are read as a stream reads them: ids, labels and times are not features, and
    `scale="auto"` standardises columns of unlike spread. `features`, `label` and `weight` name
    columns. An array is taken as it is.

    >>> cluster([0, 1, 2, 10, 11, 20, 22], "kmeans", k=3).labels.tolist()
    [0, 0, 0, 1, 1, 2, 2]
    """
    try:
        if has_names(X) and arguments.get("metric") != "precomputed":
            with as_value_errors():
                return _cluster_columns(X, algorithm, scale, arguments)
        return offline.cluster(
            X, algorithm, scale="none" if scale == "auto" else scale, **arguments
        )
    except offline.OfflineError as error:
        raise InvalidArgument(str(error)) from None


class _Options(JobOptions):
    label: str | None = None


def _cluster_columns(X: Any, algorithm: str, scale: str, params: dict[str, Any]) -> offline.Result:
    given = {name: params.pop(name) for name in _Options.model_fields if name in params}
    job = parse(_Options, given, algorithm)
    if (first := next(tables := tables_of(X), None)) is None:
        raise InvalidPoint("There are no points.")
    points = JobInputs.read(first, tables, job, auto=True)
    data, _ = points.data(job, job.label)
    arrays = {name: params.pop(name, None) for name in ("weights", "truth")}
    data = replace(data, **{name: array for name, array in arrays.items() if array is not None})
    if scale == "auto":
        scale = "standard" if job.metric != "cosine" and _would_be_scaled(points) else "none"
    chosen = {"metric": points.metric(job, data), "scale": scale}
    options = parse(_Options, given | chosen | {"feature_weights": points.factors(job)}, algorithm)
    progress = params.pop("progress", None)
    plan = offline.plan(data, algorithm, params, options, strict=bool(job.features))
    return offline.run(plan, progress)


def _would_be_scaled(points: JobInputs) -> bool:
    """Whether a stream of these points would standardise them."""
    if not points.layout.fields:
        return False
    stage = Preprocessor(stream_params(points.settings, points.layout))
    stage.learn(points.features)
    return stage.scaling is not None
