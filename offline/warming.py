"""Makes a process ready to run any job at full speed."""

import numpy as np

from offline.running import cluster


def warm_up() -> None:
    """Import every library and compile or load every kernel, by running small jobs."""
    points = np.random.default_rng(0).normal(size=(450, 2))
    cluster(points, "kmeans", k=3).to_dict()
    cluster(points, "dbscan").to_dict()
