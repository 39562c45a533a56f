"""What an algorithm is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from offline.arrays import Floats, Ints, first_appearance, generator, sample_rows
from offline.geometry.space import Space
from offline.inputs.features import Features


@dataclass(frozen=True, eq=False)
class Problem:
    """The points to cluster, ready for their metric."""

    space: Space
    features: Features
    weights: Floats
    metric: str
    seed: int
    report: Callable[[float], None]
    """Takes the share of the work that is done."""
    max_similarity: float | None = None
    """Given similarities, a distance is this minus the similarity."""
    model: bytes | None = None
    counts: Ints | None = None
    """Under `reduce`, how many points each representative stands for."""

    def __len__(self) -> int:
        return len(self.space)

    @property
    def points(self) -> Floats:
        return self.space.points

    def rng(self) -> np.random.Generator:
        return generator(self.seed)

    def take(self, rows: Ints) -> "Problem":
        """The same problem on some of the points."""
        space, features = self.space.take(rows), self.features.take(rows)
        weights, counts = self.weights[rows], None if self.counts is None else self.counts[rows]
        return replace(self, space=space, features=features, weights=weights, counts=counts)

    def size(self, rows: Ints) -> int:
        """How many of the job's points these rows stand for."""
        return len(rows) if self.counts is None else int(self.counts[rows].sum())

    def sample(self, size: int) -> "Problem":
        """The same problem on at most `size` of the points."""
        return self if len(self) <= size else self.take(sample_rows(len(self), size, self.seed))

    def stage(self, start: float, end: float) -> "Problem":
        """The same problem, whose progress fills only this part of the whole."""
        return replace(self, report=lambda done: self.report(start + done * (end - start)))


@dataclass(eq=False)
class Fit:
    """An algorithm's answer, in terms of the points it was given."""

    labels: Ints
    estimated: dict[str, Any] = field(default_factory=dict)
    """The values chosen for parameters that were left open."""
    details: dict[str, Any] = field(default_factory=dict)
    """Entries of the result that refer to no row."""
    per_point: dict[str, np.ndarray] = field(default_factory=dict)
    per_cluster: dict[str, list[Any]] = field(default_factory=dict)
    """Indexed by cluster id."""
    rows: dict[str, Ints] = field(default_factory=dict)
    """Lists of single points, such as medoids. Under `reduce` they are representatives."""
    groups: list[Ints] | None = None
    outliers: Ints | None = None
    sampled: dict[str, int] = field(default_factory=dict)
    """How many points each step looked at, if not all."""
    fuzziness: float = 1.0
    """A soft cluster's centre weighs each point by its membership to this power."""
    classify: Callable[[Features], Ints] | None = None
    """Under `reduce`, labels the points in place of their representatives."""
    reach: float = np.inf
    """Under `reduce`, a point farther than this from its representative is noise."""


def soft_fit(memberships: Floats) -> tuple[Fit, Ints]:
    """Label points by `memberships[k, n]`. Also returns the component behind each cluster id."""
    strongest = memberships.argmax(axis=0)
    order = first_appearance(strongest, len(memberships))
    per_point = {"memberships": np.ascontiguousarray(memberships[order].T)}
    return Fit(np.argsort(order)[strongest], per_point=per_point), order
