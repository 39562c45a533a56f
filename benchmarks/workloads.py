"""The generated points that the benchmarks share."""

import numpy as np


def blobs(n, d, k=10, sigma=0.02, noise=0.0, seed=1):
    """Gaussian blobs around centres in the unit cube, with a share of uniform noise (label -1)."""
    rng = np.random.default_rng(seed)
    centres, labels = rng.random((k, d)), rng.integers(k, size=n)
    points = rng.normal(0, sigma, (n, d))
    points += centres[labels]
    stray = rng.random(n) < noise
    points[stray], labels[stray] = rng.random((stray.sum(), d)), -1
    return points, labels
