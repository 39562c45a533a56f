"""Finds and describes the registered methods.

They import numba and scipy, so they are loaded on first use and not with `offline`.
"""

import inspect
from typing import Any

from offline.algorithm import Algorithm, Takes
from offline.errors import BadRequest
from offline.inputs.options import EUCLIDEAN_METRICS

_ON_COLUMNS = (*EUCLIDEAN_METRICS, "manhattan", "minkowski", "chebyshev", "matching", "gower")
METRICS: dict[Takes, tuple[str, ...]] = {
    "coordinates": EUCLIDEAN_METRICS,
    "attributes": _ON_COLUMNS,
    "distances": (*_ON_COLUMNS, "precomputed"),
}
DATA: dict[Takes, tuple[str, ...]] = {
    "coordinates": ("numeric",),
    "attributes": ("numeric", "nominal", "mixed"),
    "distances": ("numeric", "nominal", "mixed", "matrix"),
}


def registered() -> dict[str, type[Algorithm]]:
    """Every method by name."""
    from offline.methods import METHODS

    return {method.name: method for method in METHODS}


def find(name: str) -> type[Algorithm]:
    """The method of this name, or `BadRequest`."""
    methods = registered()
    if name not in methods:
        raise BadRequest(f"Unknown algorithm {name!r}. Choose from {', '.join(methods)}.")
    return methods[name]


def algorithms() -> list[dict[str, Any]]:
    """Describe every algorithm: its parameters as JSON Schema, what it takes and what it costs."""
    return [
        {
            "name": name,
            "summary": inspect.getdoc(method),
            "params": method.model_json_schema(),
            "data": list(DATA[method.takes]),
            "metrics": list(METRICS[method.takes]),
            "weights": method.weighted,
            "reduce": method.reducible,
            "cost": method.complexity,
        }
        for name, method in registered().items()
    ]
