"""The graph of nearest neighbours, and what it shows of density and dimension."""

import math
from typing import NamedTuple

import numpy as np

from stream_algos.cluster_features import Records
from stream_algos.denstream.tree.constants import Constants
from stream_algos.denstream.tree.nodes import Nodes
from stream_algos.kernels.jit import inner, lean_kernel
from stream_algos.kernels.neighbours import nearest_neighbours
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

TINY = 1e-300
NEIGHBOURS = 15
SUPPORT_NODES = 4
"""Density is measured over this many average nodes, or NEIGHBOURS points if that is more."""
DIRECTIONS = 128
"""The dimension is measured on this many edges."""


class Graph(NamedTuple):
    """Each of n nodes' edges to its k nearest."""

    near: Ints  # (n, k)
    near2: Floats  # (n, k): squared distances between centres
    weights: Floats  # (n, k)
    levels: Floats  # (n,): see `levels_of`
    dimension: float  # of the space that short edges span
    authority: float  # how far density is to be trusted, from 0 to 1
    mass: float  # of all the nodes
    support: float  # the mass over which a level is measured
    evenness: float  # 1 for random points, and more where counts vary less than theirs


def graph_of(nodes: Nodes, constants: Constants) -> Graph:
    """Connect two or more nodes."""
    info, n = nodes.info, len(nodes.info)
    near, near2 = neighbours_among(nodes, np.arange(n), NEIGHBOURS)
    rows = np.arange(0, n, -(-n // DIRECTIONS))
    steps = nodes.centers[near[rows, min(2, n - 2)]] - nodes.centers[rows]
    dimension = _dimension(steps, nodes.ones)
    mass, levels = float(info["mass"].sum()), np.empty(n)
    support = min(max(NEIGHBOURS, SUPPORT_NODES * mass / n), mass / 4)
    levels_of(info, near, near2, np.zeros(n, np.int64), np.array([support], float), levels)
    weights, edge_sum = np.empty_like(near2), constants.edge_sum + math.log(dimension) / 2
    _weigh(info, near, near2, edge_sum, np.empty(n), weights)
    evenness = _evenness(info, near2) if near.shape[1] >= 12 else 1.0
    authority = float((2 / max(dimension, 2)) ** 2)  # near 0 among embeddings
    return Graph(
        near,
        near2,
        weights,
        levels,
        dimension,
        authority,
        mass,
        float(support),
        float(evenness),
    )


def neighbours_among(nodes: Nodes, sources: Ints, k: int) -> tuple[Ints, Floats]:
    """The k nearest other nodes of each source, and their squared distances."""
    near, near2 = nearest_neighbours(nodes.centers, nodes.ones, sources, k + 1)
    return near[:, 1:].copy(), near2[:, 1:].copy()


@lean_kernel
def _dimension(steps: Floats, ones: Floats) -> float:
    """One over the mean squared cosine between the steps, which is d for random ones in d."""
    for step in steps:
        length2 = TINY
        for value in step:
            length2 += value * value
        for j in range(len(step)):
            step[j] /= math.sqrt(length2)
    total = pairs = 0.0
    for i in range(len(steps)):
        for j in range(i):
            total += (1 - squared_distance(steps[i], steps[j], ones, 0, 0.0, np.inf) / 2) ** 2
            pairs += 1
    return min(max(pairs / (total + TINY), 1.0), float(len(ones)))


@lean_kernel
def levels_of(
    info: Records, near: Ints, near2: Floats, groups: Ints, supports: Floats, levels: Floats
) -> None:
    """Each node's ln(RMS distance to as much mass as its group's support): low is dense.

    That is the distance to a measure of Chazal, Cohen-Steiner and Merigot (2011). It needs no
    volume, so it serves in any dimension. The mean squared distance between the points of two nodes
    is that of their centres plus both squared radii.
    """
    for i, node in enumerate(info):
        support = supports[groups[i]]
        held = min(node.mass, support)
        total = 2 * held * node.radius2
        for slot, j in enumerate(near[i]):
            taken = min(info[j].mass, support - held)
            held += taken
            total += taken * (near2[i, slot] + node.radius2 + info[j].radius2)
        levels[i] = 0.5 * math.log(total / held * min(support / held, 1e6) + TINY)


@lean_kernel
def _weigh(
    info: Records,
    near: Ints,
    near2: Floats,
    edge_sum: float,
    rates: Floats,
    weights: Floats,
) -> None:
    """From its end i, an edge weighs mass_i * exp(-rate_i * (d^2 - the least d^2 of i)).

    Its weight is between the sum and the geometric mean of those from its two ends, so that a
    sparse group is not tied to a dense one that does not know it.
    """
    for i in range(len(info)):
        rates[i] = _rate(near2[i], min(edge_sum, 0.8 * near.shape[1]))
    for i in range(len(info)):
        for slot, j in enumerate(near[i]):
            a = info[i].mass * math.exp(-min((near2[i, slot] - near2[i, 0]) * rates[i], 30.0))
            b = info[j].mass * math.exp(-min(abs(near2[i, slot] - near2[j, 0]) * rates[j], 30.0))
            weights[i, slot] = math.sqrt(a + b) * math.sqrt(math.sqrt(a) * math.sqrt(b))


@inner
def _rate(row2: Floats, wanted: float) -> float:
    """Solve sum(exp(-rate * (row2 - row2[0]))) = wanted, by Newton's method on the logarithm."""
    rate = 0.0
    for _ in range(5):
        total, slope = 0.0, TINY
        for distance2 in row2:
            term = math.exp(-rate * (distance2 - row2[0])) if rate else 1.0
            total, slope = total + term, slope + term * (distance2 - row2[0])
        rate = min(rate + math.log(total / wanted) * total / slope, 1 / TINY)
    return rate


@lean_kernel
def _evenness(info: Records, near2: Floats) -> float:
    """How much more evenly than random points these are spaced, as on a grid or by hand: 1 to 2.

    The volume within a random point's first neighbour is on average 1 / k of that within its kth.
    The second shows even curves, and the fourth even areas. The dimension at this scale comes from
    the fourth and twelfth.
    """
    growth = second = fourth = total = 0.0
    for i in range(len(info)):
        growth += min(math.log((near2[i, 11] + TINY) / (near2[i, 3] + TINY)), 4.0)
        total += max(info[i].mass, 1.0)
    power = 1.187 * len(info) / (growth + TINY)  # 1/4 + ... + 1/11 is the mean log volume ratio
    for i in range(len(info)):
        if info[i].mass < 1.1:  # otherwise it took in a point, which was not evenly spaced
            second += 2 * (near2[i, 0] / (near2[i, 1] + TINY)) ** power
            fourth += 4 * (near2[i, 0] / (near2[i, 3] + TINY)) ** power
    by_chance = 1 + 2 / math.sqrt(total)
    return min(max(max(second, fourth) / total / by_chance, 1.0), 2.0)
