"""Indices that compare clusters with known classes."""

import numpy as np
from scipy.sparse import coo_array, csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from offline.arrays import Floats, Ints

NAMES = (
    "rand",
    "adjusted_rand",
    "jaccard",
    "pair_precision",
    "pair_recall",
    "purity",
    "weighted_purity",
    "accuracy",
    "nmi",
)


def contingency(first: Ints, second: Ints, weights: Floats) -> csr_array:
    """The weight of the points with each pair of codes."""
    return coo_array((weights, (first, second))).tocsr()


def external(labels: Ints, classes: Ints, weights: Floats) -> dict[str, float | str]:
    """Each index, or the reason that it is undefined. Noise counts as one more cluster."""
    labels, classes = (np.unique(codes, return_inverse=True)[1] for codes in (labels, classes))
    table = contingency(labels, classes, weights)
    sizes, class_sizes, total = table.sum(axis=1), table.sum(axis=0), weights.sum()
    with_itself = weights @ np.minimum(weights, 1)

    def pairs(counts: Floats) -> float:
        squares = counts @ counts
        return float(squares - with_itself) / 2 if squares > with_itself * (1 + 1e-12) else 0.0

    both, clustered, classed = pairs(table.data), pairs(sizes), pairs(class_sizes)
    every = pairs(np.array([total]))
    chance = clustered * (classed / every) if every else 0.0
    majority = table.max(axis=1).toarray().ravel()
    entropies = _entropy(sizes), _entropy(class_sizes)
    shared = max(sum(entropies) - _entropy(table.data), 0.0)
    identical = table.nnz == len(sizes) == len(class_sizes)
    return {
        "rand": _ratio(every + 2 * both - clustered - classed, every, "there is only one point"),
        "adjusted_rand": 1.0
        if identical
        else _ratio(both - chance, (clustered + classed) / 2 - chance, "weights are too uneven"),
        "jaccard": _ratio(both, clustered + classed - both, "no two points are together"),
        "pair_precision": _ratio(both, clustered, "no two points share a cluster"),
        "pair_recall": _ratio(both, classed, "no two points share a class"),
        "purity": float((majority / sizes).mean()),
        "weighted_purity": float(majority.sum() / total),
        "accuracy": float(_matched(table) / total),
        "nmi": 1.0 if identical else shared / (np.sqrt(np.prod(entropies)) or np.inf),
    }


def _ratio(part: float, whole: float, reason: str) -> float | str:
    return part / whole if whole else reason


def _entropy(counts: Floats) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))


def _matched(table: csr_array) -> float:
    """The weight under the best one-to-one matching of rows to columns."""
    table = table if table.shape[0] <= table.shape[1] else table.T.tocsr()
    # Each row gets a spare column, so that a full matching exists; the offset keeps it an edge.
    offset, shifted = table.data.max(), table.copy()
    shifted.data += offset
    padded = hstack([shifted, offset * eye_array(table.shape[0])], format="csr")
    rows, columns = min_weight_full_bipartite_matching(padded, maximize=True)
    real = columns < table.shape[1]
    return float(table[rows[real], columns[real]].sum())
