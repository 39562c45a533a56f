"""The automatic macro step: density basins, merged unless there is evidence to keep them apart.

Every micro-cluster climbs to a denser neighbour, which gives many small basins. Touching groups are
then merged, densest border first, unless a gap, a valley or a dip separates them. Last, fragments
join their neighbours, and what is too sparse for its cluster becomes noise.
"""

import math
from typing import Any

import numpy as np

from stream_algos.cluster_features import CFTable, Records
from stream_algos.denstream.tree.background import settle_edges
from stream_algos.denstream.tree.landscape import SPAN_POINTS, TINY, Landscape, distance2, survey
from stream_algos.denstream.tree.verdict import are_apart
from stream_algos.kernels.jit import inner, lean_kernel
from stream_algos.kernels.order import stable_order
from stream_algos.validation import Floats, Ints

CLIMB = 3
"""A cell climbs only to one of this many neighbours, so that no basin crosses a gap."""
LINKS = 12
"""Groups touch where one has a cell among this many neighbours of the other's."""
STEP_SPANS = 3.0
"""A distance of up to this many spans is ordinary: no evidence, and within a cluster's reach."""
APART_SPANS = 8.0
"""A distance of more than this many spans, seen from both ends, needs no other evidence."""
LINE_APART_SPANS = 16.0
"""With one feature, chance leaves holes wider than that, and nothing leads around them."""
RANK_COST = 0.3
LENGTH_COST = 0.5
"""A link waits for its rank among the neighbours, and for its log length beyond this."""
OLD_BORDER_COST = 0.4
"""One between old clusters waits until those have formed again, and are tested whole."""
REGROWTH = 1.15
"""Groups found apart are tested again only when they have this many times the cells."""

GROUP = np.dtype(
    [
        ("cells", "i8"),
        ("peak", "i8"),
        ("count", "f8"),
        ("weight", "f8"),
        ("lumps", "f8"),  # the cells' squared weights, summed
        ("thinness", "f8"),  # summed by weight
        ("level", "f8"),  # the weighted mean
        ("relief", "f8"),  # the weighted sum of squared differences from that
    ]
)


def link_by_density(table: CFTable, mu: float, automatic: bool) -> tuple[Ints, Floats]:
    """Return each cell's group from 0, or -1, and the squared distance that it labels within."""
    land = survey(table, mu, automatic)
    n = len(land.sites)
    order = stable_order(land.sites["level"])
    owners, groups = np.arange(n), np.zeros(n, GROUP)
    links, heights = np.empty((n * LINKS, 2), np.int64), np.empty(n * LINKS)
    found = _find_basins(land, order, owners, groups, links, heights)
    links = links.take(stable_order(heights[:found]), axis=0)
    tested, members = np.zeros(found, np.int64), np.empty(n + 1, np.int64)
    _merge(land, owners, groups, links, tested, np.empty_like(links), members)
    reach2 = STEP_SPANS**2 * land.sites["span2"]
    if not automatic:
        reach2 = np.maximum(reach2, 4 * table.state["epsilon"][0] ** 2)
    return settle_edges(land, order, owners, mu), reach2


@lean_kernel
def _find_basins(
    land: Landscape, order: Ints, owners: Ints, groups: Records, links: Ints, heights: Floats
) -> int:
    """Join each cell to a denser neighbour's group; list and count the links between groups."""
    sites, near, near2 = land.sites, land.near, land.near2
    for i in order:
        site, group = sites[i], groups[i]
        group.cells, group.peak, group.count, group.weight = 1, i, site.count, site.weight
        group.lumps, group.thinness = site.weight**2, site.weight * site.thinness
        group.level = site.level
        for slot in range(1, min(CLIMB + 1, near.shape[1])):
            other = sites[near[i, slot]]
            if other.level < site.level and _is_step(site, other, near2[i, slot]):
                owners[i] = owners[near[i, slot]]
                _absorb(sites, groups[owners[i]], group)
                break
    found, apart = 0, APART_SPANS if len(land.gain) > 1 else LINE_APART_SPANS
    for i in range(len(sites)):
        for slot in range(1, min(LINKS + 1, near.shape[1])):
            j = near[i, slot]
            widest2 = max(sites[i].span2, sites[j].span2)
            if owners[i] != owners[j] and near2[i, slot] <= apart**2 * widest2:
                links[found, 0], links[found, 1] = i, j
                low, high = min(sites[i].level, sites[j].level), max(sites[i].level, sites[j].level)
                stretch = max(0.5 * math.log(near2[i, slot] + TINY) - low - LENGTH_COST, 0.0)
                heights[found] = high + stretch + RANK_COST * slot / LINKS
                was = sites[groups[owners[i]].peak].before, sites[groups[owners[j]].peak].before
                heights[found] += OLD_BORDER_COST * (was[0] != was[1] and min(was) >= 0)
                found += 1
    return found


@lean_kernel
def _merge(
    land: Landscape,
    owners: Ints,
    groups: Records,
    links: Ints,
    tested: Ints,
    border: Ints,
    members: Ints,
) -> None:
    """Merge groups along the sorted `links`. `tested` is a link's pair's size at its last test."""
    sites = land.sites
    for link in range(len(links)):
        i, j = links[link, 0], links[link, 1]
        a, b = owners[i], owners[j]
        if groups[a].count > groups[b].count:
            a, b = b, a
        light, heavy = groups[a], groups[b]
        cells = light.cells + heavy.cells
        if a == b or tested[link] * REGROWTH > cells:
            continue
        length2 = distance2(land, land.centers[i], j)
        if light.count < SPAN_POINTS:  # too few points to be evidence of anything
            if not _is_step(sites[i], sites[j], length2):
                continue
        elif min(light.cells, heavy.cells) >= CLIMB or not _is_step(
            sites[i], sites[j], 2 * length2
        ):
            length = _find_border(owners, links, a, b, cells, tested, border)
            if not length:
                continue
            listed = 0
            for owner in (a, b):
                for cell in range(len(owners)):
                    members[listed] = cell
                    listed += owners[cell] == owner
            if are_apart(land, light, heavy, members[:cells], border[:length]):
                continue
        _absorb(sites, heavy, light)
        for cell in range(len(owners)):
            owners[cell] = b if owners[cell] == a else owners[cell]


@inner
def _find_border(
    owners: Ints, links: Ints, a: int, b: int, cells: int, tested: Ints, border: Ints
) -> int:
    """List the links between two groups and return how many, or 0 if no new test is due."""
    length = latest = 0
    for link in range(len(links)):
        first, second = owners[links[link, 0]], owners[links[link, 1]]
        if ((first == a) & (second == b)) | ((first == b) & (second == a)):
            border[length, 0] = link
            length += 1
    for n in range(length):
        latest = max(latest, tested[border[n, 0]])
    due = latest * REGROWTH <= cells
    for n in range(length):
        link = border[n, 0]
        tested[link] = cells if due else latest
        border[n, 0], border[n, 1] = links[link, 0], links[link, 1]
    return length if due else 0


@inner
def _is_step(site: Any, other: Any, length2: float) -> bool:
    return bool(length2 <= STEP_SPANS**2 * min(site.span2, other.span2))


@inner
def _absorb(sites: Records, group: Any, other: Any) -> None:
    share, step = other.weight / (group.weight + other.weight), other.level - group.level
    group.relief += other.relief + group.weight * share * step * step
    group.level += share * step
    group.cells += other.cells
    group.count += other.count
    group.weight += other.weight
    group.lumps += other.lumps
    group.thinness += other.thinness
    if sites[other.peak].broad < sites[group.peak].broad:
        group.peak = other.peak
