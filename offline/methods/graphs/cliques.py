"""Maximal cliques (Bron and Kerbosch, 1973), with Tomita's pivot and sets as integers of bits.

Points with the same neighbours are in the same cliques, so they are searched as one vertex.
"""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, Size
from offline.arrays import factorize, members
from offline.errors import LimitExceeded
from offline.geometry import neighbours
from offline.geometry.space import ROUNDING, Space
from offline.problem import Fit, Problem
from offline.selection import thresholds
from offline.selection.thresholds import Thresholded

_SPARSE_DEGREE = 10


class Cliques(Thresholded):
    """Overlapping groups: the maximal sets of points that are all joined to each other."""

    name = "cliques"
    complexity = "n², and up to exponential in the neighbours of a point"

    max_cliques: int = Field(
        default=100_000, ge=1, le=1_000_000, description="With more cliques, the job fails."
    )

    def cost(self, size: Size) -> Cost:
        seconds = 2 * size.all_pairs + size.n * 2e-4 + self.seconds_to_estimate(size)
        return Cost(size.n**2 / 2 + 600 * size.n + 200 * self.max_cliques, seconds)

    def fit(self, problem: Problem) -> Fit:
        threshold, estimated = thresholds.resolve(problem, self, _estimate)
        closed = _neighbourhoods(problem.space, threshold)
        twins = members(
            factorize([bits.to_bytes(len(closed) // 8 + 1) for bits in closed])[0], len(closed)
        )
        twins_of = {int(rows[0]): rows for rows in twins if len(rows)}
        vertices = sum(1 << vertex for vertex in twins_of)
        adjacent = {vertex: closed[vertex] & vertices & ~(1 << vertex) for vertex in twins_of}
        limit = room = thresholds.member_limit(problem)
        groups = []
        for done, vertex in enumerate(adjacent):
            problem.report(0.5 + 0.5 * done / len(adjacent))
            for clique in _cliques_from(vertex, adjacent):
                groups.append(np.sort(np.concatenate([twins_of[v] for v in clique])))
                room -= len(groups[-1])
                if len(groups) > self.max_cliques:
                    raise LimitExceeded(
                        f"The graph has more than {self.max_cliques:,} maximal cliques. Use a "
                        "stricter threshold, raise max_cliques, or try star or components."
                    )
                if room < 0:
                    raise LimitExceeded(
                        f"The maximal cliques have over {limit:,} members "
                        "in all. Use a stricter threshold, or try star or components."
                    )
        groups.sort(key=np.ndarray.tolist)
        return thresholds.overlapping(problem, groups, estimated)


def _estimate(problem: Problem) -> float:
    """A threshold at which each group is one clique or, failing that, the graph is sparse."""
    threshold = thresholds.separating_distance(problem)
    labels = neighbours.components(problem.space, threshold)
    degrees = neighbours.weight_within(problem.space, problem.weights, threshold)
    if degrees.max() <= _SPARSE_DEGREE or (degrees == np.bincount(labels)[labels]).all():
        return threshold
    radii = neighbours.core_distances(problem.space, problem.weights, _SPARSE_DEGREE)
    return float(np.quantile(radii, 0.1)) / ROUNDING**2


def _neighbourhoods(space: Space, threshold: float) -> list[int]:
    """For each point, the set of itself and its neighbours."""
    sets = []
    for _, block in space.blocks():
        packed = np.packbits(block <= threshold * ROUNDING, axis=1, bitorder="little")
        sets += [int.from_bytes(row.tobytes(), "little") for row in packed]
    return [bits | 1 << row for row, bits in enumerate(sets)]


def _elements(bits: int) -> Iterator[int]:
    while bits:
        yield (element := bits.bit_length() - 1)
        bits ^= 1 << element


def _cliques_from(vertex: int, adjacent: dict[int, int]) -> Iterator[tuple[int, ...]]:
    """The maximal cliques whose lowest vertex is `vertex`."""
    later = adjacent[vertex] >> vertex << vertex
    stack: list[tuple[tuple[int, ...], int, int]] = [((vertex,), later, adjacent[vertex] ^ later)]
    while stack:
        clique, candidates, excluded = stack.pop()
        if not candidates:
            if not excluded:
                yield clique
            continue
        if any(adjacent[v] & candidates == candidates for v in _elements(excluded)):
            continue
        degrees = {v: (adjacent[v] & candidates).bit_count() for v in _elements(candidates)}
        if certain := [v for v, degree in degrees.items() if degree == len(degrees) - 1]:
            for v in certain:  # joined to every other candidate, so in every clique from here
                candidates, excluded = candidates & adjacent[v], excluded & adjacent[v]
            stack.append(((*clique, *certain), candidates, excluded))
            continue
        degrees |= {v: (adjacent[v] & candidates).bit_count() for v in _elements(excluded)}
        for v in _elements(candidates & ~adjacent[max(degrees, key=degrees.__getitem__)]):
            stack.append(((*clique, v), candidates & adjacent[v], excluded & adjacent[v]))
            candidates, excluded = candidates ^ 1 << v, excluded | 1 << v
