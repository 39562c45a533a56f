"""Points and centres in the space where the models measure distance."""

import numpy as np

from shoal.points.table import Floats
from stream_algos.preprocess.sphere import embed
from stream_algos.preprocess.stage import Preprocessor


def measured(stage: Preprocessor, features: Floats) -> Floats:
    """Points (n, d), filled, embedded and scaled."""
    return stage.transform(features) * stage.gain


def measured_centres(stage: Preprocessor, centres: Floats) -> Floats:
    """Under cosine a centre is a mean of unit vectors already, and radii are measured from it."""
    rows = centres.astype(float)
    return (rows if stage.metric == "cosine" else embed(rows, stage.metric)) * stage.gain


def distances(a: Floats, b: Floats) -> Floats:
    """Between the rows of `a` (n, d) and of `b` (m, d), by one matrix product: (n, m)."""
    a, b = a - b[0], b - b[0]  # so that a large offset costs no digits
    squares = np.square(a).sum(axis=1)[:, None] - 2 * a @ b.T + np.square(b).sum(axis=1)
    return np.asarray(np.sqrt(squares.clip(0)))
