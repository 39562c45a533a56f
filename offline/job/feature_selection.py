"""Decides which columns a job uses, and under which metric."""

from dataclasses import replace

import numpy as np

from offline.algorithm import Algorithm
from offline.errors import BadRequest
from offline.inputs.data import Data
from offline.inputs.options import Options
from offline.places import find_coordinates


def natural_metric(data: Data) -> str:
    """The metric for data whose user named none."""
    if data.matrix is not None:
        return "precomputed"
    if data.numeric is None:
        return "matching"
    return "gower" if data.nominal else "euclidean"


def select(
    data: Data, method: Algorithm, options: Options, strict: bool
) -> tuple[Data, dict[str, str], int]:
    """The data that is used, why each other column is not, and the count of nominal values."""
    names = [*data.numeric_names, *data.nominal]
    factors = options.feature_weights or {}
    if unknown := [name for name in factors if name not in names]:
        known = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "") or "none"
        raise BadRequest(f"feature_weights names {unknown[0]!r}, but the columns are: {known}.")
    left_out = _unusable(data, method, options.metric)
    if left_out and strict:
        name, reason = next(iter(left_out.items()))
        raise BadRequest(f"Column {name!r} cannot be used: {reason}. gower takes both kinds.")
    left_out |= {name: "its feature weight is 0" for name, factor in factors.items() if not factor}
    levels = {name: len(set(data.nominal[name])) for name in data.nominal if name not in left_out}
    free_text = [name for name, count in levels.items() if count > max(50, len(data) / 2)]
    if not strict and len(left_out) + len(free_text) < len(names):
        left_out |= dict.fromkeys(free_text, "most of its values are different, as in free text")
    if names and len(left_out) == len(names):
        name, reason = next(iter(left_out.items()))
        raise BadRequest(f"No column is left to cluster. {name!r} is left out because {reason}.")
    nominal = {name: column for name, column in data.nominal.items() if name not in left_out}
    kept = [j for j, name in enumerate(data.numeric_names) if name not in left_out]
    if options.metric == "haversine" and (pair := find_coordinates([names[j] for j in kept])):
        pair = [kept[i] for i in pair]
        if len(kept) == 2 or not strict:
            others = [names[j] for j in kept if j not in pair]
            left_out |= dict.fromkeys(others, "haversine measures only latitude and longitude")
            kept = pair
    if data.numeric is not None and kept != list(range(len(data.numeric_names))):
        numeric = data.numeric[:, kept] if kept else None
        data = replace(data, numeric=numeric, numeric_names=[names[j] for j in kept])
    return replace(data, nominal=nominal), left_out, sum(levels[name] for name in nominal)


def _unusable(data: Data, method: Algorithm, metric: str | None) -> dict[str, str]:
    if method.takes == "coordinates":
        return dict.fromkeys(data.nominal, f"{method.name} takes only numeric columns")
    if method.takes == "attributes" or metric in (None, "gower", "precomputed"):
        return {}
    if metric == "matching":
        names = data.numeric_names if data.nominal else ()
        return dict.fromkeys(names, "matching compares only nominal columns")
    if data.numeric is None:
        return {}  # `check_metric` names the metrics that would do
    return dict.fromkeys(data.nominal, f"{metric} measures only numeric columns")


def check_metric(data: Data, metric: str, options: Options) -> None:
    """Raise `BadRequest` unless the metric is defined on every point, with these options."""
    if options.p is not None and metric != "minkowski":
        raise BadRequest(f"p is the power of the minkowski metric, but the metric is {metric}.")
    if data.matrix is not None:
        if metric != "precomputed" or options.scale != "none":
            raise BadRequest("A matrix already holds the distances; leave out metric and scale.")
        return
    if metric == "precomputed":
        raise BadRequest("The precomputed metric needs distances or similarities, not points.")
    if metric in ("matching", "gower"):
        return
    if data.numeric is None:
        raise BadRequest(f"{metric} needs numeric columns. For nominal ones use matching or gower.")
    reweighted = any(factor not in (0, 1) for factor in (options.feature_weights or {}).values())
    if metric == "mahalanobis" and reweighted:
        raise BadRequest("mahalanobis undoes any weighting of columns; leave out feature_weights.")
    if metric == "haversine":
        if reweighted or options.scale != "none":
            raise BadRequest("haversine is in metres; leave out scale and feature_weights.")
        _check_places(data.numeric, list(data.numeric_names))
    if metric == "correlation" and data.numeric.shape[1] < 2:
        raise BadRequest("correlation needs at least two numeric columns.")


def _check_places(places: np.ndarray, names: list[str]) -> None:
    if len(names) != 2:
        raise BadRequest(f"haversine needs latitude and longitude, not {len(names)} columns.")
    outside = np.abs(places) > (90, 360)
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise BadRequest(
            f"Row {row}, column {names[column]!r} is {places[row, column]:g}, which is no "
            f"{('latitude', 'longitude')[column]}. haversine takes latitude, then longitude."
        )
