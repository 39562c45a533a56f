"""The automatic macro step: density basins, merged unless there is evidence to keep them apart.

Every micro-cluster climbs to a denser neighbour, which gives many small basins. Touching groups are
then merged, densest border first, unless a gap, a valley or a dip separates them. Groups that were
apart at the last refresh need less evidence to stay so, which keeps clusters from flickering.
"""

import math
from typing import Any

import numpy as np

from stream_algos.background import settle_edges
from stream_algos.evidence import Scratch, dip, gap, new_scratch, valley
from stream_algos.jit import inner, lean_kernel
from stream_algos.landscape import Landscape, survey
from stream_algos.points import Floats, Ints
from stream_algos.table import Records, Table

CLIMB = 3
LINKS = 12
STEP_SPANS = 3.0
APART_SPANS = 8.0
RANK_COST = 0.3
LENGTH_COST = 0.5
TESTED_POINTS = 5.0
GAP = 25.0
VALLEY = 4.2
DIP_FLAT = 2.8
DIP_PEAKED = 1.0
DIP_SMALL = 4.0
DIP_CELLS = 10
FLAT = 0.35
PEAKED = 0.65
KEEP = 0.85
NORM = 2.0
BULGE = 2.5
KEEP_DIP = 1.0
REACH_SPANS = 3.0
RMIN = 0.5

GROUP = np.dtype(
    [
        ("cells", "i8"),
        ("peak", "i8"),
        ("count", "f8"),
        ("weight", "f8"),
        ("thinness", "f8"),  # summed by weight
        ("lumps", "f8"),  # the cells' squared weights, summed
        ("level", "f8"),  # the weighted mean
        ("relief", "f8"),  # the weighted sum of squared differences from that
    ]
)


def link_by_density(table: Table, mu: float, automatic: bool) -> tuple[Ints, Floats]:
    """Return each cell's group from 0, or -1, and the squared distance that it labels within."""
    land = survey(table, mu, automatic)
    n = len(land.sites)
    order = np.argsort(land.sites["level"], kind="stable")
    owners, groups = np.arange(n), np.zeros(n, GROUP)
    links, heights = np.empty((n * LINKS, 2), np.int64), np.empty(n * LINKS)
    found = _find_basins(land, order, owners, groups, links, heights)
    links = links[np.argsort(heights[:found], kind="stable")]
    work, tested = new_scratch(n, len(table.gain)), np.zeros(found, np.int64)
    _merge(
        land, owners, groups, links, tested, np.empty_like(links), np.empty(n + 1, np.int64), work
    )
    reach2 = REACH_SPANS**2 * land.sites["span2"]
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
        group.lumps = site.weight**2
        group.thinness, group.level = site.weight * site.thinness, site.level
        for slot in range(1, min(CLIMB + 1, near.shape[1])):
            other = sites[near[i, slot]]
            if other.level < site.level and _is_step(site, other, near2[i, slot]):
                owners[i] = owners[near[i, slot]]
                _absorb(sites, groups[owners[i]], group)
                break
    found = 0
    for i in range(len(sites)):
        for slot in range(1, min(LINKS + 1, near.shape[1])):
            j = near[i, slot]
            widest2 = max(sites[i].span2, sites[j].span2)
            if owners[i] != owners[j] and near2[i, slot] <= APART_SPANS**2 * widest2:
                links[found, 0], links[found, 1] = i, j
                low, high = min(sites[i].level, sites[j].level), max(sites[i].level, sites[j].level)
                stretch = max(0.5 * math.log(near2[i, slot] + 1e-300) - low - LENGTH_COST, 0.0)
                heights[found] = high + stretch + RANK_COST * slot / LINKS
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
    work: Scratch,
) -> None:
    """Merge groups along the sorted `links`. `tested` spares a pair a second, identical test."""
    sites = land.sites
    for link in range(len(links)):
        i, j = links[link, 0], links[link, 1]
        a, b = owners[i], owners[j]
        if groups[a].count > groups[b].count:
            a, b = b, a
        light, heavy = groups[a], groups[b]
        cells = light.cells + heavy.cells
        if a == b or tested[link] == cells:
            continue
        distance2 = 0.0
        for slot in range(land.near.shape[1]):
            if land.near[i, slot] == j:
                distance2 = land.near2[i, slot]
        step = _is_step(sites[i], sites[j], distance2)
        if light.count < TESTED_POINTS:
            if not step:
                continue
        elif not (
            min(light.cells, heavy.cells) < 3 and _is_step(sites[i], sites[j], 2 * distance2)
        ):
            length = 0
            for other in range(len(links)):
                first, second = owners[links[other, 0]], owners[links[other, 1]]
                if ((first == a) & (second == b)) | ((first == b) & (second == a)):
                    border[length, 0], border[length, 1] = links[other, 0], links[other, 1]
                    tested[other] = cells
                    length += 1
            listed = 0
            for owner in (a, b):
                for cell in range(len(owners)):
                    members[listed] = cell
                    listed += owners[cell] == owner
            if _are_apart(land, light, heavy, members[:cells], border[:length], work):
                continue
        _absorb(sites, heavy, light)
        for cell in range(len(owners)):
            owners[cell] = b if owners[cell] == a else owners[cell]


@inner
def _is_step(site: Any, other: Any, distance2: float) -> bool:
    return bool(distance2 <= STEP_SPANS**2 * min(site.span2, other.span2))


@inner
def _absorb(sites: Records, group: Any, other: Any) -> None:
    share, step = other.weight / (group.weight + other.weight), other.level - group.level
    group.relief += other.relief + group.weight * share * step * step
    group.level += share * step
    group.cells += other.cells
    group.count += other.count
    group.lumps += other.lumps
    group.weight += other.weight
    group.thinness += other.thinness
    if sites[other.peak].broad < sites[group.peak].broad:
        group.peak = other.peak


@inner
def _are_apart(
    land: Landscape, light: Any, heavy: Any, both: Ints, border: Ints, work: Scratch
) -> bool:
    first, second = land.sites[light.peak].before, land.sites[heavy.peak].before
    were = first != second and min(first, second) >= 0
    lighter, heavier = both[: light.cells], both[light.cells :]
    hollow = gap(land, lighter, heavier, border, work) / GAP
    if hollow > 1.5:
        return True
    total = hollow**NORM + (valley(land, both, light, heavy, border, work) / VALLEY) ** NORM
    if min(light.cells, heavy.cells) >= DIP_CELLS:
        # Where density is flat, chance makes dips. Around one peak it makes a bulge instead, so the
        # more that log density varies within the groups, the less of a dip is needed.
        weight = light.weight + heavy.weight
        thinness = max((light.thinness + heavy.thinness) / weight, 1 / 3)
        relief = (
            math.sqrt(
                (1 - RMIN) * (light.relief + heavy.relief) / weight
                + RMIN * min(light.relief / light.weight, heavy.relief / heavy.weight)
            )
            / thinness
        )
        peaked = min(max((relief - FLAT) / (PEAKED - FLAT), 0.0), 1.0)
        needed = DIP_FLAT + peaked * (DIP_PEAKED - DIP_FLAT) + DIP_SMALL / math.sqrt(light.count)
        depth = dip(land, lighter, heavier, border, work)
        if depth < -BULGE and hollow < 1:
            return False
        total += (max(depth + were * peaked * KEEP_DIP, 0.0) / needed) ** NORM
    return bool(total > (KEEP if were else 1.0) ** NORM)
