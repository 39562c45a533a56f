"""Where clusters are and were, so that one that returns gets its id again."""

import numpy as np

from stream_algos.denstream.macro import Summary
from stream_algos.validation import Floats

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
    latest = Summary._make(part.copy() for part in now)
    _, old, new = np.intersect1d(places.ids, now.ids, assume_unique=True, return_indices=True)
    growth = now.weights[new] / places.weights[old]
    radii, last = now.radii[new], places.radii[old]
    fading = (growth < 0.5) | ((radii > 2 * growth * last) & (last > 0))
    fading |= (growth < 1) & (ALIKE * radii < last)
    for part, before in zip(latest, places, strict=True):
        part[new[fading]] = before[old[fading]]
    gone = np.delete(np.arange(len(places.ids)), old)[-REMEMBERED:]
    return Summary._make(np.concatenate([a[gone], b]) for a, b in zip(places, latest, strict=True))


def returning(places: Summary, taken: set[int], now: Summary, group: int, gain: Floats) -> int:
    """The id, not `taken`, of the most alike cluster that was where row `group` is, or else -1.

    Its centre must lie within twice the larger radius, and much nearer to this cluster than to any
    other: in many dimensions all centres are within a radius of each other.
    """
    distances = np.sqrt((((places.means - now.means[group]) * gain) ** 2).sum(axis=1))
    wider = np.maximum(places.radii, now.radii[group])
    alike = wider <= ALIKE * np.minimum(places.radii, now.radii[group])
    near = np.flatnonzero(alike & (distances <= 2 * wider))
    unlike = distances + np.abs(places.radii - now.radii[group])
    for found in near[np.argsort(unlike[near], kind="stable")]:
        if (cluster := int(places.ids[found])) not in taken:
            others = np.sqrt((((now.means - places.means[found]) * gain) ** 2).sum(axis=1))
            if (2 * distances[found] <= np.delete(others, group)).all():
                return cluster
    return -1
