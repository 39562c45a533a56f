"""Statistics of clusters over nominal attributes."""

import numpy as np

from offline.arrays import Floats, Ints
from offline.validity.external import contingency


class Profiles:
    """How often each value of each attribute occurs in each of the clusters 0 to k - 1."""

    def __init__(self, codes: Ints, weights: Floats, labels: Ints) -> None:
        inside = labels >= 0
        labels, weights = labels[inside], weights[inside]
        self.mass = np.bincount(labels, weights)
        self.tables = [contingency(labels, column, weights) for column in codes[inside].T]

    def modes(self) -> Ints:
        """The code `[k, attributes]` of the commonest value."""
        return np.column_stack([table.argmax(axis=1) for table in self.tables])

    def category_utility(self) -> float:
        """The gain in attribute values guessed right from knowing the cluster, per cluster."""
        total, gain = self.mass.sum(), 0.0
        for table in self.tables:
            within = (table.power(2).sum(axis=1) / self.mass).sum() / total
            gain += within - np.square(table.sum(axis=0) / total).sum()
        return gain / len(self.mass)

    def g_squared(self, clusters: Ints) -> Floats:
        """Balakrishnan and Sanghvi's distance between each two of `clusters`."""
        out = np.zeros((len(clusters), len(clusters)))
        for table in self.tables:
            shares = table[clusters].multiply(1 / self.mass[clusters, None]).tocsr()
            by_value = shares.tocsc()
            for i, row in enumerate(shares):
                # Values that this cluster lacks add twice the other's share, whatever they are.
                others = by_value[:, row.indices].toarray()
                terms = 2 * np.square(others - row.data) / (others + row.data)
                out[i] += terms.sum(axis=1) + 2 * np.maximum(1 - others.sum(axis=1), 0)
        np.fill_diagonal(out, 0)
        return (out + out.T) / 2
