"""Makes a process ready to run any job at full speed."""

import importlib
from typing import Any

import numpy as np

from offline.catalogue import REGISTRY
from offline.running import cluster

_JOBS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("dbscan", {}),
    ("hdbscan", {}),
    ("optics", {"eps": 1}),
    ("kmedoids", {"k": 2}),
    ("agglomerative", {"k": 2}),
    ("birch", {"k": 2}),
    ("chameleon", {"k": 2, "parts": 2}),
    ("cobweb", {"orders": 1}),
)


def warm_up() -> None:
    """Import the libraries, and compile or load every kernel by running small jobs."""
    import stream_algos

    for module in ("sklearn.cluster", *(f"offline.methods.{n}" for n in REGISTRY)):
        importlib.import_module(module)
    rng = np.random.default_rng(0)
    cluster(rng.normal(size=(30, 30)), "kmeans", k=2).to_dict()
    points = rng.normal(size=(450, 2))
    for algorithm, params in _JOBS:
        cluster(points, algorithm, **params)
    stream_algos.warm_up()  # last, since a starting server is compiling these meanwhile
