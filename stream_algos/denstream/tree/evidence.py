"""Whether two groups of nodes that touch are different clusters."""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_algos.denstream.tree.constants import Constants
from stream_algos.denstream.tree.dip import Patch, dip, new_patch
from stream_algos.denstream.tree.graph import Graph
from stream_algos.denstream.tree.nodes import SMALLEST, Nodes
from stream_algos.kernels.heap import heapify, pop
from stream_algos.kernels.jit import inlined, inner
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

GROUP = np.dtype(
    [
        ("first", "i8"),  # its members are a linked list
        ("last", "i8"),
        ("edges", "i8"),  # the first of its ends of edges, also a linked list
        ("branch", "i8"),  # its number in the tree, or -1 once it has been merged away
        ("mass", "f8"),
        ("volume", "f8"),  # the weight of its members' edges
        ("density", "f8"),  # exp(-2 level), summed by mass
        ("before", "i8"),  # the cluster of the last refresh that it has most mass of
        ("held", "f8"),  # that mass
        ("share", "f8"),  # and its share of that cluster
    ]
)
EDGE = np.dtype(
    [
        ("weight", "f8"),  # summed over the edges between two groups; 0 once it is gone
        ("density", "f8"),  # the greatest of theirs, which is that of the edge from node i to j
        ("i", "i8"),
        ("j", "i8"),
        ("haste", "f8"),  # the factor by which that density speeds the merge
        ("evidence", "f8"),  # NaN until the two groups, as they are now, have been tested
        ("delay", "f8"),  # the factor by which that evidence slows it
    ]
)

CERTAIN = 6.0
OPEN = 0.025
"""A border that has this share of a group's edges for each dimension is not worth a test."""
ALWAYS_TESTED = 32
"""Among this few nodes all are neighbours, so many edges between two groups mean nothing."""
FIRST_PATCH = 10
"""The dip is sought among this many nodes on each side of the contact, then twice as many."""


class Scratch(NamedTuple):
    """Working space for `evidence`."""

    following: Ints  # (n,): the next member of each node's group, or -1
    members: Ints  # (3, n)
    keys: Floats  # (n,)
    contact: Floats  # (d,)
    patch: Patch


def new_scratch(n: int, d: int) -> Scratch:
    """For n nodes, each a group of its own."""
    members = np.empty((3, n), np.int64)
    return Scratch(np.full(n, -1), members, np.empty(n), np.empty(d), new_patch(n, d))


@inner
def evidence(
    nodes: Nodes,
    graph: Graph,
    light: Any,
    heavy: Any,
    edge: Any,
    constants: Constants,
    scratch: Scratch,
) -> float:
    """The log odds that the groups are two clusters, within CERTAIN either way."""
    held = light.share * (heavy.before >= 0 and heavy.before != light.before)
    together = light.before == heavy.before >= 0  # each renewal gave chance another try
    leak, densities = edge.weight / light.volume, (_mean_density(light), _mean_density(heavy))
    depth = math.log(min(densities) / edge.density)
    wide_open = leak > OPEN * max(graph.dimension, 4) and depth < 1
    if light.mass < SMALLEST * (1 - held / 2) or (wide_open and len(nodes.info) > ALWAYS_TESTED):
        return -CERTAIN
    whole, deepest, elongation = _dips(nodes, graph, light, heavy, edge, constants.slab, scratch)
    # A count of c gives a log density to within 1 / sqrt(c).
    valley = max(depth, 0.0) * math.sqrt(min(graph.support, light.mass))
    counted = constants.dip * min(whole, CERTAIN) + constants.local_dip * deepest
    total = (
        graph.evenness * (counted + constants.valley * valley)
        - constants.bottleneck * math.log(leak + 1e-3)
        + constants.sparser * _clip(math.log(densities[1] / densities[0]), 0.0, 2.0)
        - constants.band * elongation
        - constants.small * math.log(min(graph.mass / (2 * light.mass), 6.0))
        - constants.imbalance * math.log((light.mass + heavy.mass) / (2 * light.mass))
        - constants.size * math.log(max(light.mass, 70.0) / 100)
        + constants.hold * (held - together * min(math.log(nodes.renewals) / 3, 1.0))
    )
    return _clip(total - constants.threshold, -CERTAIN, CERTAIN)


@inlined
def _mean_density(group: Any) -> float:
    return float(group.density / group.mass)


@inlined
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inner
def _dips(
    nodes: Nodes, graph: Graph, light: Any, heavy: Any, edge: Any, slab: float, scratch: Scratch
) -> tuple[float, float, float]:
    """The dip between the whole groups, the deepest of any patch, and the log of the elongation.

    Patches grow from the contact, since a small one is straight even on a spiral. Two long blobs
    are elongated as wholes, which counts half as much as in patches alone, as on an arc.
    """
    contact, patch, dimension = scratch.contact, scratch.patch, graph.dimension
    for j in range(len(contact)):
        contact[j] = (nodes.centers[edge.i, j] + nodes.centers[edge.j, j]) / 2
    first, second = scratch.members[0], scratch.members[1]
    few = _nearest_members(nodes, light, np.inf, first, scratch)
    many = _nearest_members(nodes, heavy, 2 * light.mass, second, scratch)
    whole, straight = dip(nodes, first[:few], second[:many], contact, True, dimension, slab, patch)
    count, deepest, longest = FIRST_PATCH, whole, straight
    while count < few:
        near = first[:count], second[: min(count, many)]
        found = dip(nodes, near[0], near[1], contact, False, dimension, slab, patch)
        deepest, longest, count = max(deepest, found[0]), max(longest, found[1]), 2 * count
    longest, straight = _clip(longest, 1.0, 30.0), _clip(straight, 1.0, 30.0)
    return whole, deepest, math.log(longest) - math.log(straight) / 2


@inner
def _nearest_members(nodes: Nodes, group: Any, mass: float, out: Ints, scratch: Scratch) -> int:
    """List members by distance from the contact, up to about this mass. Returns their number."""
    heap, keys, left, i = scratch.members[2], scratch.keys, 0, group.first
    while i >= 0:
        distance2 = squared_distance(nodes.centers[i], scratch.contact, nodes.ones, 0, 0.0, np.inf)
        heap[left], keys[left] = i, distance2
        left, i = left + 1, scratch.following[i]
    heapify(heap, keys, left)
    count = 0
    while left and (mass > 0 or count < 2):
        out[count] = heap[0]
        mass -= nodes.info[heap[0]].mass
        count, left = count + 1, pop(heap, keys, left)
    return count
