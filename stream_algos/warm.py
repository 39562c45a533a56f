"""Getting the kernels ready before anyone waits for them."""

import numpy as np

from stream_algos.denstream.model import DenStream
from stream_algos.kmeans.model import OnlineKMeans
from stream_algos.validation import check_points


def warm_up() -> None:
    """Compile every kernel, or load it from the cache. No later call compiles anything."""
    rows = np.sin(np.arange(1.0, 81).reshape(40, 2))
    model = DenStream(metric="haversine", max_micro_clusters=16)
    model.learn(check_points(rows), np.ones(len(rows)), np.arange(40.0))
    model.assign(rows)
    model.macro("radii")
    # Two parts that no edge joins, a rounded column, a trail that fades, and every kind of cut.
    parts = np.column_stack([np.arange(80) % 8, np.arange(80) % 2 * 100 + np.tile(rows[:, 1], 2)])
    DenStream(20, scale="standard", n_clusters=2, max_radius=1e3).partial_fit(parts).tree()
    # A sparse group beside a dense one.
    DenStream().partial_fit(np.vstack([rows, 50 * rows + 1000])).refresh()
    for width in (5, 70):  # whitened, and coded
        DenStream().partial_fit(np.sin(np.arange(80.0 * width) ** 2).reshape(80, -1) + parts[:, 1:])
    OnlineKMeans(2, metric="cosine").learn(rows)
    OnlineKMeans(2, scale="standard").learn(rows)
