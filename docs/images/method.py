"""Draws method.png. Run from the repository's root: python docs/images/method.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import EllipseCollection

from stream_algos import DenStream

rng = np.random.default_rng(0)
angle, turn = rng.uniform(0, 2 * np.pi, 3000), rng.uniform(0.5, 3.2, 2000)
points = rng.permutation(
    np.vstack(
        [
            4 * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.2, (3000, 2)),
            rng.normal((0, 0), 0.7, (1000, 2)),
            rng.normal((8.5, 3), 0.7, (1500, 2)),
            rng.normal((11.2, 2.4), 0.7, (1500, 2)),
            3.5 * np.column_stack([np.cos(turn), -np.sin(turn)])
            + rng.normal((10, -1), 0.2, (2000, 2)),
            rng.uniform((-6, -6), (15, 6), (300, 2)),
        ]
    )
)
model = DenStream(max_micro_clusters=600)
labels, scores = model.learn(points, refresh=True)
micro = model.micro_clusters()

figure, axes = plt.subplots(2, 2, figsize=(11, 6.8), layout="constrained")
titles = (
    "1. Points",
    "2. Micro-clusters, by weight",
    "3. Clusters; noise in grey",
    "4. Outlier scores",
)
for axis, title in zip(axes.flat, titles, strict=True):
    axis.set(title=title, xlim=(-6, 15), ylim=(-6, 6), aspect=1, xticks=[], yticks=[])
raw, summary, clusters, outliers = axes.flat
raw.scatter(*points.T, s=2, c="0.25", lw=0)
size = 2 * np.maximum(micro.radius, 0.04)
placed = {"offsets": micro.center, "offset_transform": summary.transData}
circles = EllipseCollection(
    size, size, 0, units="xy", array=micro.weight, cmap="viridis_r", **placed
)
summary.add_collection(circles)
colours = plt.cm.tab10(np.unique(labels, return_inverse=True)[1] - 1)
colours[labels < 0] = 0.6, 0.6, 0.6, 1
clusters.scatter(*points.T, s=4, c=colours, lw=0)
figure.colorbar(outliers.scatter(*points.T, s=4, c=scores, cmap="magma_r", lw=0), shrink=0.8)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
