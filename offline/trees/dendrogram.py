"""A binary hierarchy of merges, numbered as in scipy: merge i makes node n + i."""

from dataclasses import dataclass

import numpy as np

from offline.arrays import NOISE, Bools, Floats, Ints, renumber
from offline.trees.spanning import Edges
from stream_algos.kernels.jit import kernel


@kernel
def _join(source: Ints, target: Ints, parent: Ints, children: Ints) -> None:
    """Merge the groups at the two ends of each edge in turn."""
    for i in range(len(source)):
        for side, node in enumerate((source[i], target[i])):
            while parent[node] != node:
                parent[node] = parent[parent[node]]
                node = parent[node]
            children[i, side] = node
        parent[children[i, 0]] = parent[children[i, 1]] = len(source) + 1 + i


@kernel
def _accumulate(children: Ints, totals: Floats) -> None:
    """Give each merge the sum of its children's totals."""
    for i in range(len(children)):
        totals[len(children) + 1 + i] = totals[children[i, 0]] + totals[children[i, 1]]


@kernel
def _inherit(children: Ints, marks: Ints) -> None:
    """Give each node the mark of its highest marked ancestor; -1 is unmarked."""
    for i in range(len(children) - 1, -1, -1):
        mark = marks[len(children) + 1 + i]
        if mark >= 0:
            marks[children[i, 0]] = marks[children[i, 1]] = mark


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """The two nodes that each merge joins, and its height."""

    children: Ints
    heights: Floats

    @classmethod
    def from_edges(cls, edges: Edges) -> "Dendrogram":
        """From merges in order, each given by one point of either side."""
        children = np.empty((len(edges.length), 2), np.int64)
        _join(edges.source, edges.target, np.arange(2 * len(children) + 1), children)
        return cls(np.sort(children, axis=1), edges.length)

    @property
    def leaves(self) -> int:
        return len(self.heights) + 1

    def totals(self, values: Floats) -> Floats:
        """For each node, the sum of `values` over its points."""
        totals = np.append(values, np.empty(len(self.heights)))
        _accumulate(self.children, totals)
        return totals

    def under(self, nodes: Bools) -> Ints:
        """For each point, the highest of these nodes above it, or noise."""
        marks = np.where(nodes, np.arange(len(nodes)), NOISE)
        _inherit(self.children, marks)
        return marks[: self.leaves]

    def cut(self, made: Bools) -> Ints:
        """The clusters that these merges make."""
        return renumber(self.under(np.append(np.ones(self.leaves, np.bool_), made)))

    def cut_into(self, k: int) -> Ints:
        """k clusters, or fewer if that would part points that are 0 apart."""
        return self.cut((np.arange(len(self.heights)) < self.leaves - k) | (self.heights == 0))

    def linkage(self) -> Floats:
        """scipy's linkage matrix."""
        sizes = self.totals(np.ones(self.leaves))[self.leaves :]
        return np.column_stack([self.children, self.heights, sizes])
