"""Assembles the indices and statistics of a clustering, each when it is first needed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from offline.arrays import NOISE, Floats, Ints, by_label, factorize, json_ready, sample_rows
from offline.geometry import lloyd
from offline.inputs.data import scalars
from offline.problem import Fit, Problem
from offline.validity import external
from offline.validity.nominal import Profiles
from offline.validity.pairwise import MEDIAN_POINTS, Pairwise, median_distances, pairwise
from offline.validity.squares import Squares, davies_bouldin, sums_of_squares
from offline.validity.tendency import TENDENCY_POINTS, tendency
from stream_algos.preprocess import sphere

SIMILARITY_POINTS = 200
"""The side of the ordered similarity matrix, at most."""
BETWEEN_CLUSTERS = 100
"""Distances between clusters are given for at most this many, the heaviest."""

_ON_PAIRS = ("silhouette", "dunn", "admissible")
_ON_MEANS = ("cohesion", "separation", "calinski_harabasz", "davies_bouldin")
_ALL_NOISE = "every point is noise"
_ONE_CLUSTER = "it needs at least two clusters"

Scores = dict[str, float | bool | str]
"""Indices by name. Text is the reason that one is undefined."""


class Report:
    """Inside, clusters are numbered by their position in `ids`."""

    def __init__(self, problem: Problem, fit: Fit, truth: Sequence[Any] | None) -> None:
        self.problem, self.fit, self.truth = problem, fit, truth
        self.ids = np.unique(fit.labels[fit.labels != NOISE])
        self.k = len(self.ids)
        self.labels = np.where(fit.labels == NOISE, NOISE, np.searchsorted(self.ids, fit.labels))
        self.sizes = np.bincount(self.labels + 1)[1:]
        self.mass = np.bincount(self.labels + 1, problem.weights)[1:]
        self.sampled: dict[str, int] = {}

    @cached_property
    def pairs(self) -> Pairwise:
        found = pairwise(self.problem.space, self.problem.weights, self.labels, self.problem.seed)
        if len(found.rows) < self.sizes.sum():
            self.sampled |= dict.fromkeys((*_ON_PAIRS, "clusters"), len(found.rows))
        return found

    @cached_property
    def squares(self) -> Squares | None:
        if not (self.k and self.problem.space.has_coordinates):
            return None
        return sums_of_squares(self.problem.points, self.problem.weights, self.labels)

    @cached_property
    def profiles(self) -> Profiles | None:
        if not (self.k and self.problem.features.levels):
            return None
        return Profiles(self.problem.features.codes, self.problem.weights, self.labels)

    @cached_property
    def centers(self) -> Floats | None:
        problem, raw = self.problem, self.problem.features.raw
        if not raw.size:
            return None
        if "medoids" in self.fit.rows:
            return np.asarray(raw[self.fit.rows["medoids"][self.ids]])
        points = problem.points if problem.metric == "haversine" else raw
        if (memberships := self.fit.per_point.get("memberships")) is None:
            centres = lloyd.means(points, problem.weights, self.labels, self.k)[0]
        else:
            weighted = memberships[:, self.ids].T ** self.fit.fuzziness * problem.weights
            centres = points[0] + weighted @ (points - points[0]) / weighted.sum(
                axis=1, keepdims=True
            )
        return sphere.to_user(centres, "haversine") if problem.metric == "haversine" else centres

    @cached_property
    def medoids(self) -> Ints:
        """The row of each cluster's most central point; -1 if none of its points was scored."""
        if "medoids" in self.fit.rows:
            return np.asarray(self.fit.rows["medoids"][self.ids])
        rows = self.pairs.rows[np.argsort(self.pairs.total, kind="stable")]
        clusters, first = np.unique(self.labels[rows], return_index=True)
        medoids = np.full(self.k, -1)
        medoids[clusters] = rows[first]
        return medoids

    @cached_property
    def validity(self) -> dict[str, Any]:
        scores = self._on_means() | self._on_pairs() | self._on_attributes() | self._on_classes()
        undefined = {name: score for name, score in scores.items() if isinstance(score, str)}
        noise = self.problem.weights @ (self.labels == NOISE) / self.problem.weights.sum()
        return scores | dict.fromkeys(undefined) | {"noise_share": noise, "undefined": undefined}

    def _on_means(self) -> Scores:
        if (squares := self.squares) is None:
            return dict.fromkeys(
                _ON_MEANS, "it needs numeric coordinates" if self.k else _ALL_NOISE
            )
        scores: Scores = dict.fromkeys(_ON_MEANS, _ONE_CLUSTER)
        scores |= {"cohesion": squares.cohesion, "separation": squares.separation}
        if self.k > 1:
            ratio = squares.calinski_harabasz
            scores["calinski_harabasz"] = "no cluster has any spread" if ratio is None else ratio
            rows = sample_rows(self.k, max(30_000_000 // self.k, 100), self.problem.seed)
            if len(rows) < self.k:
                self.sampled["davies_bouldin"] = len(rows)
            index = davies_bouldin(squares, rows)
            scores["davies_bouldin"] = index if np.isfinite(index) else "two centres coincide"
        return scores

    def _on_pairs(self) -> Scores:
        if self.k < 2:
            return dict.fromkeys(_ON_PAIRS, _ONE_CLUSTER if self.k else _ALL_NOISE)
        pairs = self.pairs
        gap, diameter = float(pairs.nearest.min()), float(pairs.farthest.max())
        unproven = diameter < gap and "admissible" in self.sampled
        return {
            "silhouette": float(np.average(pairs.silhouettes, weights=pairs.stands_for)),
            "dunn": gap / diameter if diameter else "no cluster has any spread",
            "admissible": "it holds in the sample, which is no proof"
            if unproven
            else diameter < gap,
        }

    def _on_attributes(self) -> Scores:
        if self.profiles is None:
            return {"category_utility": "it needs nominal attributes" if self.k else _ALL_NOISE}
        return {"category_utility": float(self.profiles.category_utility())}

    def _on_classes(self) -> Scores:
        codes, classes = factorize([] if self.truth is None else scalars(self.truth))
        known = codes != (classes.index(None) if None in classes else -1)
        if not known.any():
            return dict.fromkeys(external.NAMES, "the points have no class labels")
        return {**external.external(self.labels[known], codes[known], self.problem.weights[known])}

    def clusters(self) -> list[dict[str, Any]]:
        """A record per cluster, ready for JSON."""
        if not self.k:
            return []
        nothing, features = [None] * self.k, self.problem.features
        columns: dict[str, Any] = {
            "id": self.ids,
            "size": self.sizes,
            "weight": self.mass,
            "center": nothing if self.centers is None else self.centers,
            "medoid": [row if row >= 0 else None for row in self.medoids.tolist()],
            "sse": nothing if self.squares is None else self.squares.errors,
            **self._distance_statistics(),
        }
        if self.profiles is not None:
            columns["mode"] = [
                {
                    name: features.levels[name][c]
                    for name, c in zip(features.levels, mode, strict=True)
                }
                for mode in self.profiles.modes()
            ]
        for name, values in self.fit.per_cluster.items():
            columns[name] = [values[i] for i in self.ids]
        lists = (
            c.tolist() if isinstance(c, np.ndarray) else c for c in json_ready(columns).values()
        )
        return [dict(zip(columns, record, strict=True)) for record in zip(*lists, strict=True)]

    def _distance_statistics(self) -> dict[str, Floats]:
        pairs, problem = self.pairs, self.problem
        own = self.labels[pairs.rows]

        def mean(values: Floats) -> Floats:
            totals, mass = (np.bincount(own, pairs.stands_for * v, self.k) for v in (values, 1))
            return totals / np.where(mass > 0, mass, np.nan)

        def extreme(reduction: np.ufunc, values: Floats) -> Floats:
            out = np.full(self.k, np.nan)
            reduction.at(out, own, values)
            return out

        if self.sizes.max() > MEDIAN_POINTS:
            self.sampled["median_distance"] = MEDIAN_POINTS
        medians = median_distances(
            problem.space, problem.weights, self.labels, pairs.rows, problem.seed
        )
        return {
            "silhouette": mean(pairs.silhouettes) if self.k > 1 else np.full(1, np.nan),
            "isolation": extreme(np.fmin, pairs.nearest),
            "mean_distance": mean(pairs.inner),
            "median_distance": medians,
            "diameter": extreme(np.fmax, pairs.farthest),
        }

    def silhouettes(self) -> dict[str, Any] | None:
        """The silhouette of each point that was scored, by rising row."""
        if self.k < 2:
            return None
        order = np.argsort(self.pairs.rows)
        return {"rows": self.pairs.rows[order], "values": self.pairs.silhouettes[order]}

    def similarity(self) -> dict[str, Any]:
        """The similarities of evenly spaced points in cluster order, with noise last."""
        order = by_label(np.where(self.labels == NOISE, self.k, self.labels))
        if len(order) > SIMILARITY_POINTS:
            self.sampled["similarity"] = SIMILARITY_POINTS
            order = order[np.linspace(0, len(order) - 1, SIMILARITY_POINTS).astype(np.int64)]
        dists, max_similarity = self.problem.space.take(order).matrix(), self.problem.max_similarity
        values = (
            (1 - dists / (dists.max() or 1)).round(4)
            if max_similarity is None
            else max_similarity - dists
        )
        return {"rows": order, "labels": self.fit.labels[order], "values": values}

    def between(self) -> dict[str, Any] | None:
        """Matrices of the distances between the heaviest clusters."""
        if self.k < 2:
            return None
        scored = np.flatnonzero(self.medoids >= 0)
        chosen = np.sort(scored[np.argsort(-self.mass[scored], kind="stable")[:BETWEEN_CLUSTERS]])
        if len(chosen) < self.k:
            self.sampled["between"] = len(chosen)
        return {
            "ids": self.ids[chosen],
            "centroid": self._centroid_distances(chosen),
            "medoid": self.problem.space.take(self.medoids[chosen]).matrix(),
            "g_squared": None if self.profiles is None else self.profiles.g_squared(chosen),
        }

    def _centroid_distances(self, chosen: Ints) -> Floats | None:
        if self.squares is None:
            return None
        space, centres = self.problem.space, self.squares.centres[chosen]
        if self.problem.metric in ("cosine", "correlation", "haversine"):
            lengths = np.linalg.norm(centres, axis=1, keepdims=True)
            centres *= np.linalg.norm(space.points[0]) / np.where(lengths > 0, lengths, 1)
        return type(space)(centres, space.metric).matrix()

    def tendency(self) -> dict[str, Any]:
        """Whether the points hold any structure at all."""
        if len(self.problem) > TENDENCY_POINTS and self.problem.space.has_coordinates:
            self.sampled["tendency"] = TENDENCY_POINTS
        return tendency(self.problem)
