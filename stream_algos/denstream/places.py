"""Where clusters are and were, so that one that returns gets its id again."""

import math

import numpy as np

from stream_algos.denstream.macro import Summary
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

REMEMBERED = 256
"""This many of the clusters that have died or merged are kept, the latest."""
ALIKE = 15.0
"""A cluster is not the return of one whose radius differed by more than this factor."""


def remember(places: Summary, now: Summary) -> Summary:
    """The places of the clusters that are gone, oldest first, and then of those that there are.

    The few points that a cluster holds as it fades say little about where it was. So it keeps its
    last place once it has lost half its weight, has widened twice as much as its weight has grown,
    or has lost weight and shrunk beyond recognition.
    """
    gone = {cluster: row for row, cluster in enumerate(places.ids.tolist())}
    kept, before = [], len(places.ids)
    for row, cluster in enumerate(now.ids.tolist()):
        old = gone.pop(cluster, None)
        kept.append(old if old is not None and _fades(places, old, now, row) else before + row)
    rows = np.array([*gone.values()][-REMEMBERED:] + kept, np.int64)
    return Summary._make(np.concatenate(pair)[rows] for pair in zip(places, now, strict=True))


def _fades(places: Summary, old: int, now: Summary, row: int) -> bool:
    growth, radius, last = now.weights[row] / places.weights[old], now.radii[row], places.radii[old]
    return bool(
        growth < 0.5 or radius > 2 * growth * last > 0 or (growth < 1 and ALIKE * radius < last)
    )


def returning(places: Summary, taken: set[int], now: Summary, group: int, gain: Floats) -> int:
    """The id, not `taken`, of the most alike cluster that was where row `group` is, or else -1.

    Its centre must lie within twice the larger radius, and much nearer to this cluster than to any
    other: in many dimensions all centres are within a radius of each other.
    """
    free = [row for row, cluster in enumerate(places.ids.tolist()) if cluster not in taken]
    found = _most_alike(places, np.array(free, np.int64), now, group, gain)
    return int(places.ids[found]) if found >= 0 else -1


@lean_kernel
def _most_alike(places: Summary, free: Ints, now: Summary, group: int, gain: Floats) -> int:
    best, least = -1, np.inf
    for row in free:
        narrower = min(places.radii[row], now.radii[group])
        wider = max(places.radii[row], now.radii[group])
        distance2 = squared_distance(places.means[row], now.means[group], gain, 0, 0.0, np.inf)
        unlike = math.sqrt(distance2) + wider - narrower
        fits = unlike < least and wider <= ALIKE * narrower and distance2 <= 4 * wider**2
        for other, mean in enumerate(now.means):
            if fits and other != group:
                fits = (
                    squared_distance(places.means[row], mean, gain, 0, 0.0, np.inf) >= 4 * distance2
                )
        if fits:
            best, least = row, unlike
    return best
