"""Whether two touching groups of micro-clusters are different clusters.

Three kinds of evidence are each divided by the amount that would do alone, and added as squares.
"""

import math
from typing import Any

from stream_algos.denstream.tree.dip import dip
from stream_algos.denstream.tree.gap import gap
from stream_algos.denstream.tree.landscape import Landscape
from stream_algos.denstream.tree.valley import valley
from stream_algos.kernels.jit import inner
from stream_algos.validation import Ints

GAP = 20.0
"""Missing points. Chance leaves about 2 ln n missing from a curve of n."""
VALLEY = 3.5
"""Standard errors. Peak and border were both searched for, so chance gives up to about 3."""
BAND_VALLEY = 0.5
BAND_FROM = 0.05
"""A band, this much thinner than a plane, has no way round a chance valley, and needs more."""
DIP_FLAT = 2.8
DIP_PEAKED = 0.7
"""Standard errors. Where density is flat, chance makes dips; within one blob it makes a bulge."""
FLAT = 0.35
PEAKED = 0.65
"""The standard deviation of log density in a uniform shape, and in a Gaussian blob."""
SKIRT = 0.45
"""More dip is needed for each e-fold by which the lighter group is sparser, or lighter."""
SHALLOWEST = 0.87
"""However many points there are, a new dip must go below this share of the peak."""
DIP_CELLS = 10
"""Fewer micro-clusters than this do not show the shape of a group."""
BULGE = 1.4
"""In many dimensions, a bulge of this many standard errors cancels a sufficient valley."""
KEEP = 0.78
KEEP_DIP = 2.0
"""Clusters that were apart need this share of the evidence, and blobs this much less of a dip."""
CURVE = 0.82
THIN = 1.2
"""Any chance hole cuts a curve, and counts as gap and valley at once. This much more is needed,
from nothing at a thinness of CURVE to all of it on a line."""
MINOR = 0.06
"""So is this much for each e-fold by which a group is the lighter: there are many such pieces."""
WARY = 0.35
YOUNG = 2.0
"""Each renewal of the micro-clusters, after YOUNG, gives chance another try at a split."""
SLACK = 0.2
YOUNG_SLACK = 0.6
"""In many dimensions, summarising makes a link look sparser than a cell by up to SLACK, and by
this share of it even in a young stream."""


@inner
def are_apart(land: Landscape, light: Any, heavy: Any, both: Ints, border: Ints) -> bool:
    """`both` lists the cells of `light`, then of `heavy`; `border` their links, densest first."""
    first, second = land.sites[light.peak].before, land.sites[heavy.peak].before
    were_apart = first != second and min(first, second) >= 0
    weight = light.weight + heavy.weight
    thinness = (light.thinness + heavy.thinness) / weight
    minor = max(math.log(weight / light.weight / 2), 0.0)
    wary = 0.0 if were_apart else math.sqrt(math.log(max(land.renewals / YOUNG, 1.0)))
    summarised = 1 - len(both) / (light.count + heavy.count)
    wary *= min(0.2 + summarised, 1.0)
    needed = KEEP if were_apart else 1 + WARY * wary + MINOR * minor
    needed *= 1 + THIN * max(thinness - CURVE, 0.0) / (1 - CURVE)

    lighter, heavier = both[: light.cells], both[light.cells :]
    empty = gap(land, lighter, heavier, border, thinness > CURVE) / GAP
    if empty > needed:
        return True
    roomy = max(1 - 2 * thinness, 0.0)  # 0 up to two dimensions, and nearly 1 in many
    slack = SLACK * summarised * roomy * max(wary, YOUNG_SLACK)
    deep = VALLEY * (1 + BAND_VALLEY * min(max((thinness - 0.5) / BAND_FROM, 0.0), 1.0))
    evidence = empty**2 + (valley(land, both, light, heavy, border, slack) / deep) ** 2
    if min(light.cells, heavy.cells) >= DIP_CELLS:
        dimension = min(1 / thinness, 3.0)
        relief = dimension * math.sqrt((light.relief + heavy.relief) / weight)
        peaked = min(max((relief - FLAT) / (PEAKED - FLAT), 0.0), 1.0)
        sparser = dimension * max(light.level - heavy.level, 0.0)
        enough = DIP_FLAT + peaked * (DIP_PEAKED - DIP_FLAT) + SKIRT * (minor + sparser)
        depth = dip(land, lighter, heavier, border, 1.0 if were_apart else SHALLOWEST)
        if depth != 0:
            depth += were_apart * peaked * KEEP_DIP
        evidence += (depth / enough) ** 2 if depth > 0 else -((roomy * depth / BULGE) ** 2)
    elif not were_apart:  # too few cells for a bulge to speak against the valley
        needed += roomy * summarised * minor
    return bool(evidence > needed**2)
