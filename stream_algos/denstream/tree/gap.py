"""Evidence from empty space, which separates rings, spirals and other thin shapes."""

import math

import numpy as np

from stream_algos.denstream.tree.landscape import Landscape, distance2
from stream_algos.kernels.jit import inlined, inner
from stream_algos.validation import Ints

EXTENT = 1.7
"""How many radii a micro-cluster's points reach from its centre: the root of 3 on a line."""
FRONT = 0.3
"""A cell faces the gap if it is at most this share further from the other side than the nearest."""
FRONT_POWER = 0.6
"""Cells along a front see overlapping parts of the gap, so they add less than their number."""
SMALL_GROUP = 30.0
"""A cluster's edge breaks into sparse groups, so one of fewer points must be dense by itself."""


@inner
def gap(land: Landscape, light: Ints, heavy: Ints, border: Ints, curve: bool) -> float:
    """How many points the space between two groups of cells would hold at their density.

    `border` lists the links between them. Chance leaves gaps in a curve, but only its two ends
    face each other across one. So a gap counts for more when a long front lies along it.
    On a `curve`, strays that belong to neither group divide the gap into smaller ones.
    """
    sites, clearance = land.sites, land.values[0]
    for cells in (light, heavy):
        for i in cells:
            clearance[i] = np.inf
    width, narrowest = np.inf, 0
    for link in range(len(border)):
        a, b = border[link, 0], border[link, 1]
        clear = math.sqrt(distance2(land, land.centers[a], b))
        clear -= EXTENT * (math.sqrt(sites[a].radius2) + math.sqrt(sites[b].radius2))
        if clear <= 0:
            return 0.0
        clearance[a], clearance[b] = min(clearance[a], clear), min(clearance[b], clear)
        if clear < width:
            width, narrowest = clear, link
    empty = width * (_widest_share(land, border[narrowest]) if curve else 1.0)
    missing, front, small = 0.0, np.inf, False
    for cells in (light, heavy):
        logs = weight = edge_logs = edge_weight = count = facing = 0.0
        for i in cells:
            site, on_edge = sites[i], clearance[i] < np.inf
            within = site.weight * math.log(max(_points_within(land, i, empty * empty), 1.0))
            logs, weight, count = logs + within, weight + site.weight, count + site.count
            edge_logs, edge_weight = (
                edge_logs + on_edge * within,
                edge_weight + on_edge * site.weight,
            )
            facing += clearance[i] <= (1 + FRONT) * width
        # A cell on the edge has points on one side only, so it stands for twice as many.
        usual = min(math.exp(logs / weight), 2 * math.exp(edge_logs / edge_weight)) - 1
        missing = missing if small else max(missing, usual)
        small = count < SMALL_GROUP
        behind = (
            FRONT * usual / 2 * len(cells) / count
        )  # cells that face it from behind a curve's end
        front = min(front, facing / (1 + behind))
    return float(missing * max(front, 1.0) ** FRONT_POWER / land.dispersion)


@inlined
def _widest_share(land: Landscape, link: Ints) -> float:
    """The share of a link that its longest stretch with no cell beside it takes up."""
    a, b = link[0], link[1]
    length2 = distance2(land, land.centers[a], b)
    passed = widest = 0.0
    for slot in range(1, land.near.shape[1]):
        if land.near2[a, slot] >= length2:
            break
        if distance2(land, land.centers[b], land.near[a, slot]) < length2:
            at = math.sqrt(land.near2[a, slot] / length2)
            passed, widest = at, max(widest, at - passed)
    return max(widest, 1 - passed)


@inlined
def _points_within(land: Landscape, i: int, width2: float) -> float:
    within = 0.0
    for slot in range(land.near.shape[1]):
        other = land.sites[land.near[i, slot]]
        if land.near2[i, slot] >= width2:
            break
        if land.near2[i, slot] + land.sites[i].radius2 + other.radius2 < width2:
            within += other.count
    return within
