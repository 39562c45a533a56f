"""Generated streams, and ways to compare what models make of them."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

CORNERS = [(0, 0), (12, 0), (0, 12)]


def blobs(n, centers=CORNERS, sigma=1.0, seed=0):
    rng, centers = np.random.default_rng(seed), np.asarray(centers, float)
    labels = rng.integers(len(centers), size=n)
    return centers[labels] + rng.normal(0, sigma, (n, centers.shape[1])), labels


def rings(n, radii=(1, 2), width=0.04, seed=0):
    rng = np.random.default_rng(seed)
    labels, angles = rng.integers(len(radii), size=n), rng.uniform(0, 2 * np.pi, n)
    points = np.take(radii, labels)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return points + rng.normal(0, width, (n, 2)), labels


def with_noise(points, labels, share, seed=0):
    """Replace a share of the points by uniform noise over a slightly larger box."""
    rng, points, labels = np.random.default_rng(seed + 1000), points.copy(), labels.copy()
    stray, margin = rng.random(len(points)) < share, 0.1 * np.ptp(points, axis=0)
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    points[stray], labels[stray] = rng.uniform(low, high, (stray.sum(), points.shape[1])), -1
    return points, labels


def agreement(truth, found):
    """The adjusted Rand index, with each noise point as a cluster of its own."""
    truth, found = (np.where(x < 0, -1 - np.arange(len(x)), x) for x in (truth, found))
    return adjusted_rand_score(truth, found)


def assert_same_micro_clusters(first, second):
    """All but the cluster ids, which may depend on where refreshes fell."""
    ours, theirs = (model.micro_clusters()._replace(cluster=0) for model in (first, second))
    np.testing.assert_equal(ours, theirs)


def topics(rng, n, count, d, spread=0.7):
    """Unit vectors about random directions, as embeddings of texts on `count` topics are."""
    truth = np.arange(n) % count
    rows = rng.normal(size=(count, d))[truth] + spread * rng.normal(size=(n, d))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), truth
