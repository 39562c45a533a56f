"""Whether two touching groups of micro-clusters are different clusters.

Three kinds of evidence are each divided by the amount that would do alone, and added as squares.
"""

import math
from typing import Any

from stream_algos.dip import dip
from stream_algos.gap import gap
from stream_algos.jit import inner
from stream_algos.landscape import Landscape
from stream_algos.points import Ints
from stream_algos.valley import valley

GAP = 22.0
"""Missing points. Chance leaves about 2 ln n missing from a curve of n."""
VALLEY = 4.2
"""Standard errors. Peak and border were both searched for, so chance gives up to about 3."""
DIP_FLAT = 2.8
DIP_PEAKED = 0.7
"""Standard errors. Where density is flat, chance makes dips; within one blob it makes a bulge."""
FLAT = 0.35
PEAKED = 0.65
"""The standard deviation of log density in a uniform shape, and in a Gaussian blob."""
SKIRT = 0.3
"""More dip is needed for each e-fold by which the lighter group is sparser, or lighter."""
DIP_CELLS = 10
"""Fewer micro-clusters than this do not show the shape of a group."""
BULGE = 3.0
"""A bulge of this many standard errors cancels a sufficient valley."""
KEEP = 0.85
KEEP_DIP = 1.5
"""Clusters that were apart need this share of the evidence, and blobs this much less of a dip."""
WARY = 0.2
"""Each renewal of the micro-clusters gives chance another try at splitting a cluster."""


@inner
def are_apart(land: Landscape, light: Any, heavy: Any, both: Ints, border: Ints) -> bool:
    """`both` lists the cells of `light`, then of `heavy`; `border` their links, densest first."""
    first, second = land.sites[light.peak].before, land.sites[heavy.peak].before
    were_apart = first != second and min(first, second) >= 0
    needed = KEEP if were_apart else 1.0
    if first == second:
        needed += WARY * math.sqrt(math.log(max(land.renewals / 3, 1.0)))
    lighter, heavier = both[: light.cells], both[light.cells :]
    empty = gap(land, lighter, heavier, border) / GAP
    if empty > needed:
        return True
    evidence = empty**2 + (valley(land, both, light, heavy, border) / VALLEY) ** 2
    if min(light.cells, heavy.cells) >= DIP_CELLS:
        weight = light.weight + heavy.weight
        dimension = min(weight / (light.thinness + heavy.thinness), 3.0)
        relief = dimension * math.sqrt((light.relief + heavy.relief) / weight)
        peaked = min(max((relief - FLAT) / (PEAKED - FLAT), 0.0), 1.0)
        minor = dimension * max(light.level - heavy.level, 0.0)
        minor += max(math.log(weight / light.weight / 2), 0.0)
        enough = DIP_FLAT + peaked * (DIP_PEAKED - DIP_FLAT) + SKIRT * minor
        depth = dip(land, lighter, heavier, border)
        if depth != 0:
            depth += were_apart * peaked * KEEP_DIP
        evidence += (depth / enough) ** 2 if depth > 0 else -((depth / BULGE) ** 2)
    return bool(evidence > needed**2)
