"""Checks a job and estimates its needs, without running or compiling anything."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from offline.catalogue import METRICS, REGISTRY
from offline.catalogue.declaration import Algorithm, Need, Size
from offline.columns import check_metric, natural_metric, select
from offline.data import Data, scalars, validated
from offline.errors import BadRequest
from offline.options import Options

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
    if algorithm not in REGISTRY:
        raise BadRequest(f"Unknown algorithm {algorithm!r}. Choose from {', '.join(REGISTRY)}.")
    method = parse(REGISTRY[algorithm], params or {}, algorithm)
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
    whole = Size(len(data), max(columns, 1), metric, data.weights is not None, levels)
    _check_params(data, method)
    clustered = _after_reduction(whole, method, options)
    method.check(clustered)
    needs = (method.need(clustered), _overhead(whole, clustered, method))
    memory, seconds = map(sum, zip(*needs, strict=True))
    return Plan(data, method, options, metric, left_out, int(memory), seconds)


def parse(model: type[Model], values: Mapping[str, Any], subject: str) -> Model:
    """Validate `values`, or raise `BadRequest` with a line for each bad one."""
    try:
        return model.model_validate({name: _plain(value) for name, value in values.items()})
    except ValidationError as error:
        faults: dict[str, list[str]] = {}
        for fault in error.errors()[:10]:
            message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if fault["type"] == "extra_forbidden":
                message = f"unknown; the parameters are {', '.join(model.model_fields)}"
            said = faults.setdefault(f"{fault['loc'][0]}: " if fault["loc"] else "", [])
            said += [] if message in said else [message]
        lines = (name + ", or ".join(messages) for name, messages in faults.items())
        raise BadRequest(f"Bad parameters for {subject}. {'. '.join(lines)}.") from None


def _plain(value: Any) -> Any:
    """Python's own types for numpy's and pandas'."""
    if isinstance(value, np.generic):
        return value.item()
    listed = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return scalars(value) if listed else value


def _refusal(method: Algorithm, what: str, able: Callable[[type[Algorithm]], bool]) -> BadRequest:
    others = ", ".join(name for name, other in REGISTRY.items() if able(other))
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


def _check_params(data: Data, method: Algorithm) -> None:
    if (start := getattr(method, "start", 0)) >= len(data):
        raise BadRequest(f"start is {start}, but the rows are 0 to {len(data) - 1}.")
    if (getattr(method, "threshold", None) or 0) < 0 and data.similarities is None:
        raise BadRequest("threshold is a distance here, so it cannot be negative.")


def _after_reduction(size: Size, method: Algorithm, options: Options) -> Size:
    if options.reduce is None or options.reduce >= size.n:
        return size
    if isinstance(k := getattr(method, "k", None), int) and k > options.reduce:
        raise BadRequest(f"k is {k}, but reduce leaves only {options.reduce} representatives.")
    weighted = size.weighted or method.summary(size.metric) != "sample"
    return replace(size, n=options.reduce, weighted=weighted)


def _overhead(whole: Size, clustered: Size, method: Algorithm) -> Need:
    """The data and its working copies, the reduction, the indices and the result."""
    n, d = whole.n, whole.d
    memory = 1.2e8 + n * (24 * d + 150) + (16 * n**2 if whole.metric == "precomputed" else 0)
    seconds = (
        0.05 + n * (3e-7 + 2e-8 * d) + min((n if n <= 20_000 else 10_000) ** 2 * whole.pair, 3)
    )
    if clustered.n < n:
        by_means = method.summary(whole.metric) == "means"
        reach = 4 * clustered.n**0.5 * whole.pair if by_means else clustered.search / clustered.n
        seconds += n * reach
        if method.name in ("fuzzy_cmeans", "gaussian_mixture"):
            memory += 48 * n * getattr(method, "likely_k", 0)
    return Need(memory, seconds)
