"""Makes a process ready to run any job at full speed."""

import importlib

import numpy as np

import stream_algos
from offline.catalogue import registered
from offline.job.running import cluster


def warm_up() -> None:
    """Import the libraries, and compile or load every kernel by running small jobs."""
    importlib.import_module("sklearn.cluster")
    rng = np.random.default_rng(0)
    narrow, wide = rng.normal(size=(450, 2)), rng.normal(size=(30, 30))
    for name, method in registered().items():
        if method.warm_up_params is not None:
            cluster(narrow, name, **method.warm_up_params)
            cluster(wide, name, **method.warm_up_params).to_dict()
    # Wide points in groups larger than a shortlist, so that the spanning tree has to search.
    many = rng.normal(size=(1100, 50)) + 10 * rng.integers(2, size=(1100, 1))
    for linkage in ("single", "ward"):
        cluster(many, "agglomerative", linkage=linkage, k=2)
    # Groups that no edge joins, a choice of k, and a radius in metres.
    places = narrow + 20 * rng.integers(2, size=(len(narrow), 1))
    cluster(places, "tree")
    cluster(places, "kmeans", max_k=3)
    cluster(places, "dbscan", metric="haversine")
    stream_algos.warm_up()  # last, since a starting server is compiling these meanwhile
