"""The registry of algorithms. It imports no numerical code, so a server can read it cheaply."""

import inspect
from typing import Any

from offline.catalogue import centres, density, given, graphs, hierarchies
from offline.catalogue.declaration import Algorithm, Takes
from offline.options import EUCLIDEAN_METRICS

_ALGORITHMS: tuple[type[Algorithm], ...] = (
    centres.KMeans,
    centres.KMedoids,
    centres.FuzzyCMeans,
    centres.GaussianMixture,
    graphs.ChainMap,
    centres.MaxMin,
    hierarchies.Agglomerative,
    hierarchies.BisectingKMeans,
    hierarchies.Diana,
    hierarchies.Monothetic,
    hierarchies.Birch,
    hierarchies.Cure,
    hierarchies.Chameleon,
    hierarchies.Cobweb,
    density.Dbscan,
    density.Optics,
    density.Hdbscan,
    graphs.Components,
    graphs.Star,
    graphs.Cliques,
    density.DenStream,
    given.Given,
)
REGISTRY = {algorithm.name: algorithm for algorithm in _ALGORITHMS}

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


def algorithms() -> list[dict[str, Any]]:
    """Describe every algorithm: its parameters as JSON Schema, what it takes and what it costs."""
    return [
        {
            "name": algorithm.name,
            "summary": inspect.getdoc(algorithm),
            "params": algorithm.model_json_schema(),
            "data": list(DATA[algorithm.takes]),
            "metrics": list(METRICS[algorithm.takes]),
            "weights": algorithm.weighted,
            "reduce": algorithm.reducible,
            "cost": algorithm.cost,
        }
        for algorithm in _ALGORITHMS
    ]
