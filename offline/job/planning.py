"""Checks a job and estimates its needs, without running or compiling anything."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from offline.algorithm import Algorithm, Cost, Size
from offline.catalogue import METRICS, find, registered
from offline.errors import BadRequest
from offline.inputs.data import Data, scalars, validated
from offline.inputs.options import Options
from offline.job.feature_selection import check_metric, natural_metric, select
from stream_algos.schema import explain

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True, eq=False)
class Plan:
    """A job that has passed every check that can be made before it runs."""

    data: Data
    """Only the columns that are used."""
    params: Algorithm
    options: Options
    metric: str
    left_out: Mapping[str, str]
    """Why each unused column is unused."""
    memory: int
    """Bytes at the peak, data and result included, beyond what an idle worker holds."""
    seconds: float
    """On one core, for the run and its report. Right to within a small factor."""

    @property
    def reduces(self) -> bool:
        return self.options.reduce is not None and self.options.reduce < len(self.data)


def plan(
    data: Data,
    algorithm: str,
    params: Mapping[str, Any] | None = None,
    options: Options | None = None,
    *,
    strict: bool = False,
) -> Plan:
    """Check a job, or raise `BadRequest`.

    Columns that the method or metric cannot use are left out, and the result says so. With
    `strict`, every column was asked for by name, and one that cannot be used is an error.
    """
    method = parse(find(algorithm), params or {}, algorithm)
    # A subclass may carry a whole request, which the plan should not take to the worker.
    options = Options(
        **{name: getattr(options or Options(), name) for name in Options.model_fields}
    )
    data = validated(data)
    _check_kind(data, method, options, strict)
    data, left_out, levels = select(data, method, options, strict)
    metric = options.metric or natural_metric(data)
    check_metric(data, metric, options)
    columns = len(data.numeric_names) + len(data.nominal)
    whole = Size(
        len(data),
        max(columns, 1),
        metric,
        data.weights is not None,
        levels,
        data.similarities is not None,
    )
    clustered = _after_reduction(whole, method, options)
    method.check(clustered)
    needs = (method.cost(clustered), _overhead(whole, clustered, method))
    memory, seconds = map(sum, zip(*needs, strict=True))
    return Plan(data, method, options, metric, left_out, int(memory), seconds)


def parse(model: type[Model], values: Mapping[str, Any], subject: str) -> Model:
    """Validate `values`, or raise `BadRequest` that names each bad one."""
    try:
        return model.model_validate({name: _plain(value) for name, value in values.items()})
    except ValidationError as error:
        detail = f"Bad parameters for {subject}. {explain(error.errors())}."
        if any(fault["type"] == "extra_forbidden" for fault in error.errors()):
            detail += f" The parameters are {', '.join(model.model_fields)}."
        raise BadRequest(detail) from None


def _plain(value: Any) -> Any:
    """Python's own types for numpy's and pandas'."""
    if isinstance(value, np.generic):
        return value.item()
    listed = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return scalars(value) if listed else value


def _refusal(method: Algorithm, what: str, able: Callable[[type[Algorithm]], bool]) -> BadRequest:
    others = ", ".join(name for name, other in registered().items() if able(other))
    return BadRequest(f"{method.name} does not take {what}. These do: {others}.")


def _check_kind(data: Data, method: Algorithm, options: Options, strict: bool) -> None:
    if data.matrix is not None and method.takes != "distances":
        raise _refusal(method, "a matrix", lambda other: other.takes == "distances")
    if data.nominal and method.takes == "coordinates" and (strict or data.numeric is None):
        what = f"nominal columns ({', '.join(data.nominal)})"
        raise _refusal(method, what, lambda other: other.takes != "coordinates")
    if options.metric and options.metric not in METRICS[method.takes]:
        what = f"the {options.metric} metric"
        raise _refusal(method, what, lambda other: options.metric in METRICS[other.takes])
    if data.weights is not None and not method.weighted:
        raise _refusal(method, "point weights", lambda other: other.weighted)
    if options.reduce is not None and not method.reducible:
        raise BadRequest(f"{method.name} labels every point directly; leave out reduce.")
    if options.reduce is not None and data.matrix is not None:
        raise BadRequest("reduce summarises points, not a matrix; leave it out.")


def _after_reduction(size: Size, method: Algorithm, options: Options) -> Size:
    if options.reduce is None or options.reduce >= size.n:
        return size
    weighted = size.weighted or method.reduce_by(size.metric) != "sample"
    return replace(size, n=options.reduce, weighted=weighted, reduced_from=size.n)


def _overhead(whole: Size, clustered: Size, method: Algorithm) -> Cost:
    """The data and its working copies, the reduction, the indices and the result."""
    n, d = whole.n, whole.d
    memory = 1.2e8 + n * (24 * d + 150) + (16 * n**2 if whole.metric == "precomputed" else 0)
    seconds = (
        0.05 + n * (3e-7 + 2e-8 * d) + min((n if n <= 20_000 else 10_000) ** 2 * whole.pair, 3)
    )
    if clustered.n < n:
        by_means = method.reduce_by(whole.metric) == "means"
        reach = 4 * clustered.n**0.5 * whole.pair if by_means else clustered.search / clustered.n
        seconds += n * reach
    return Cost(memory, seconds)
