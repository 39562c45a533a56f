"""A layout for many dimensions, in which each cluster is an island beside those that it resembles.

An island's area follows its cluster's weight. It keeps its place for as long as it fits there.
Typical members lie in its middle, and noise lies off the shore of the nearest cluster.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from service.dashboard.space import distances
from shoal.points.batch import Integers
from shoal.points.table import Floats

WIDTH, HEIGHT = 200, 112
LAND = 0.34
"""The share of the frame that the islands cover, with `GAP` around each."""
GAP = 0.6
"""The water between islands, in radii of an island of mean area."""
RESIZE = 1.25
"""An island's radius follows its weight once it is off by this factor."""
NEIGHBOURS = 4

_SPOTS = np.mgrid[:WIDTH, :HEIGHT].reshape(2, -1).astype(np.float32) + 0.5


class Island(NamedTuple):
    cluster: int
    x: float
    y: float
    radius: float


def settle(
    ids: Sequence[int], centres: Floats, weights: Floats, old: Iterable[Island]
) -> list[Island]:
    """An island for each cluster, in the order given. `centres` (k, d) are in measured space."""
    shares = 0.85 * weights / weights.sum() + 0.15 / len(ids)  # a light cluster can still be seen
    radii = np.sqrt(LAND * WIDTH * HEIGHT / np.pi * shares)
    gap, gaps = GAP * np.sqrt(np.square(radii).mean()), distances(centres, centres)
    room = np.minimum(_SPOTS, [[WIDTH], [HEIGHT]] - _SPOTS).min(axis=0) + gap / 2
    known = {island.cluster: island for island in old}
    placed: dict[int, Island] = {}

    def take(row: int, island: Island) -> None:
        placed[row] = island
        np.minimum(room, _reach(island.x, island.y) - island.radius - gap, out=room)

    for row, cluster in enumerate(ids):
        if (island := known.get(cluster)) and island.radius * RESIZE > radii[row]:
            shrunk = island.radius > RESIZE * radii[row]
            take(row, island._replace(radius=float(radii[row])) if shrunk else island)

    # Those that have outgrown their islands come first; then as in Prim's spanning tree.
    waiting = np.array([row not in placed for row in range(len(ids))])
    nearest = gaps[:, ~waiting].min(axis=1, initial=np.inf)
    grown = np.array([cluster in known for cluster in ids])
    for _ in range(waiting.sum()):
        row = int(np.lexsort((-weights, nearest, ~grown, ~waiting))[0])
        if island := known.get(ids[row]):
            cost = _reach(island.x, island.y)
        else:
            cost = _pull(gaps[row], placed)
        fits = room >= min(radii[row], room.max())
        spot = int(np.where(fits, cost, np.inf).argmin())
        x, y = _SPOTS[:, spot].tolist()
        take(row, Island(ids[row], x, y, float(np.clip(room[spot], 0.25, max(radii[row], 0.25)))))
        waiting[row], nearest = False, np.minimum(nearest, gaps[row])
    return [placed[row] for row in range(len(ids))]


def _reach(x: float, y: float) -> Floats:
    """The distance of every spot from a place."""
    return np.asarray(np.sqrt(np.square(_SPOTS[0] - x) + np.square(_SPOTS[1] - y)))


def _pull(gaps: Floats, placed: dict[int, Island]) -> Floats:
    """Each spot's distance from the most similar islands, and a little from the middle."""
    cost = 0.1 * _reach(WIDTH / 2, HEIGHT / 2)
    for rank, row in enumerate(sorted(placed, key=lambda row: gaps[row])[:NEIGHBOURS]):
        cost += 0.5**rank * _reach(placed[row].x, placed[row].y)
    return cost


class Archipelago:
    """Places points on the islands. All coordinates are in measured space.

    `axes` (2, d) give a point's direction from its centre. `sample` and its `labels` give the
    distances that are usual in each cluster.
    """

    def __init__(
        self, islands: list[Island], centres: Floats, axes: Floats, sample: Floats, labels: Integers
    ) -> None:
        self._ids, self._discs = np.array(islands)[:, 0], np.array(islands)[:, 1:]
        self._centres, self._axes = centres, axes
        home, far = self._homes(sample, labels)
        self._usual = [np.sort(far[(home == row) & (labels >= 0)]) for row in range(len(islands))]
        self._strays = np.sort(far[labels < 0])
        offsets = (sample - centres[home]) @ axes.T
        self._middle, self._spread = np.zeros((len(islands), 2)), np.ones((len(islands), 2))
        for row in np.unique(home):  # these make each island round
            own = offsets[home == row]
            self._middle[row], self._spread[row] = own.mean(axis=0), own.std(axis=0) + 1e-100

    def place(self, points: Floats, labels: Integers) -> Floats:
        """Each point's x and y: (n, 2)."""
        home, far = self._homes(points, labels)
        out = 1.1 + 0.3 * _rank(self._strays, far)
        for row, usual in enumerate(self._usual):
            members = (home == row) & (labels >= 0)
            out[members] = _rank(usual, far[members]) ** 0.6
        offsets = (points - self._centres[home]) @ self._axes.T
        across, up = ((offsets - self._middle[home]) / self._spread[home]).T
        angle, (x, y, radius) = np.arctan2(up, across), self._discs[home].T
        return np.column_stack([x + radius * out * np.cos(angle), y + radius * out * np.sin(angle)])

    def _homes(self, points: Floats, labels: Integers) -> tuple[Integers, Floats]:
        """The row of each point's island, and the point's distance from that cluster's centre."""
        own = labels[:, None] == self._ids
        home = np.where(labels >= 0, own.argmax(1), distances(points, self._centres).argmin(1))
        return home, np.linalg.norm(points - self._centres[home], axis=1)


def _rank(ordered: Floats, values: Floats) -> Floats:
    """The share of `ordered` that is below each value."""
    return ordered.searchsorted(values) / max(len(ordered), 1)
