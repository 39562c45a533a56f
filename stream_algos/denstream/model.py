"""DenStream (Cao, Ester, Qian and Zhou, 2006), with automatic settings and lasting cluster ids."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_algos.base import Cluster, OnlineModel, Point
from stream_algos.cluster_features import NEVER, CFTable, size
from stream_algos.denstream.absorb import RULES, absorb, label, restart_expiry
from stream_algos.denstream.baseline import Baseline
from stream_algos.denstream.budget import make_room, shrink
from stream_algos.denstream.identity import Event
from stream_algos.denstream.lineage import Lineage
from stream_algos.denstream.macro import find_groups
from stream_algos.denstream.micro import MicroClusters, by_id, micro_clusters_of
from stream_algos.denstream.schedule import Schedule
from stream_algos.denstream.scoring import FINDING, NO_FINDINGS
from stream_algos.denstream.trace import Trace
from stream_algos.denstream.tree.link import Wanted, merges_of
from stream_algos.denstream.tree.outline import Branch, outline
from stream_algos.erased import Erased
from stream_algos.kernels.search import new_scratch
from stream_algos.params import DEFAULT_HALF_LIFE, DenStreamParams, Link, Metric, Missing, Scale
from stream_algos.preprocess.sphere import (
    length_from_user,
    length_to_user,
    to_user,
)
from stream_algos.preprocess.stage import Prepared, SpaceChange
from stream_algos.serialization import State, require
from stream_algos.validation import NO_LABELS, Floats, Ints

WARM_UP = 32
"""Points that an automatic epsilon needs before scores mean anything."""
_NO_SCORES = np.empty(0)


class Labels(NamedTuple):
    """Each point's cluster id (-1 for noise) and outlier score in [0, 1]."""

    cluster: Ints
    outlier_score: Floats


class DenStream(OnlineModel):
    """Density clustering of a stream, in bounded memory.

    Points are summarised in fading micro-clusters, and a *refresh* groups those into clusters.
    With `epsilon` given, micro-clusters follow the paper. Without it they adapt to the data
    within `max_micro_clusters`. The default link is not the paper's DBSCAN but a cut of a tree,
    which needs no distance. For m micro-clusters a point costs O(m d), and a refresh O(m^2 d).

    `half_life` and `t_max` count points, or are in the unit of `time` if that is passed when
    learning. Other settings are those of DenStreamParams.

    >>> model = DenStream().partial_fit([[0, 0]] * 10 + [[50, 0]] * 8)
    >>> model.predict([[0, 0], [50, 0], [900, 900]])
    array([ 0,  1, -1])
    """

    params: DenStreamParams

    def __init__(
        self,
        half_life: float | None = DEFAULT_HALF_LIFE,
        metric: Metric = "euclidean",
        scale: Scale = "auto",
        features: Iterable[str] | None = None,
        *,
        missing: Missing = "error",
        **params: Any,
    ) -> None:
        super().__init__(DenStreamParams(**params), half_life, metric, scale, features, missing)
        self._rules = np.zeros(1, RULES)
        self._schedule = Schedule()
        self._lineage, self._refreshed = Lineage(1), 0
        self._baseline = Baseline(1, metric)
        self.trace: Trace | None = None
        self._configure()

    @property
    def stale(self) -> int:
        """The number of points learnt since the last refresh."""
        return self._seen - self._refreshed

    @property
    def ready(self) -> bool:
        """False while warming up: scores are 0, and clusters are provisional."""
        return self._seen >= self._warm_up

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._baseline.nbytes

    @property
    def _warm_up(self) -> int:
        return WARM_UP if self.params.epsilon is None else min(math.ceil(self.params.mu), WARM_UP)

    @property
    def epsilon(self) -> float:
        """The epsilon in use: in the user's unit, or in scaled units when features are scaled."""
        chord = self._table.state["epsilon"]
        return self.params.epsilon or float(length_to_user(chord, self._metric)[0])

    def learn(
        self,
        X: Any,
        sample_weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
        *,
        refresh: bool = False,
        labels: bool = True,
    ) -> Labels:
        """Learn the rows of `X` (n, d), with one extra refresh at the end if asked.

        A row's score is from just before it was learnt. Its cluster is from after the batch, or
        after its piece of a batch that outlasts a half-life. `labels=False` skips the clusters.
        """
        return self.learn_prepared(self.preprocessor.learn(X, sample_weight, time), refresh, labels)

    def learn_prepared(self, batch: Prepared, refresh: bool, labels: bool) -> Labels:
        """As `learn`, for what the preprocessor has just given."""
        rows, weights, times = batch.rows, batch.weights, batch.times
        if batch.changes or not self._seen:
            self._open_batch(batch)
        n, schedule = len(rows), self._schedule
        clusters, scores = np.empty(n, np.int64) if labels else NO_LABELS, np.empty(n)
        findings, wanted = NO_FINDINGS, None
        if self.trace:
            findings, wanted = np.zeros(n, FINDING), self.trace.wanted
            self.trace.findings.append(findings)
        start = labelled = scored = 0
        while start < n:
            table = self._table
            if start == scored:
                scored = self._baseline.learn(table, rows, times, start, scores, findings)
            due = min(schedule.count, wanted[0]) if wanted else schedule.count
            stop, scratch = self._stop(start, scored, due), new_scratch(table)
            end = absorb(
                table,
                self._rules,
                rows,
                weights,
                times,
                start,
                stop,
                schedule.time,
                scores,
                scratch,
            )
            self._advance(end - start)
            start = end
            if wanted and wanted[0] == self._seen:
                wanted.popleft()
                self.refresh()
            overdue = end < stop and self.preprocessor.timed and times[end] >= schedule.time
            if overdue or self._seen == schedule.count:
                self._look(float(times[end]) if overdue else None)
                if labels and self._outlasts(times, labelled, end, n):
                    clusters[labelled:end] = _label(table, rows[labelled:end])
                    labelled = end
            elif end < stop:
                self._table = make_room(table, self._rules, self.params.max_micro_clusters)
        if self.trace and self._rules["novelty"][0]:
            findings["score"] = scores
        if refresh:
            self.refresh()
        if labels and n:
            clusters[labelled:] = _label(self._table, rows[labelled:])
        return Labels(clusters, scores)

    def assign(self, X: Any) -> Labels:
        """Label and score rows by the last refresh, changing nothing."""
        return self.assign_prepared(self.preprocessor.transform(X))

    def assign_prepared(self, rows: Floats) -> Labels:
        """As `assign`, for rows that the preprocessor has transformed."""
        scores = self._baseline.score(rows)
        return Labels(
            _label(self._table, rows, scores if self._rules["novelty"][0] else _NO_SCORES), scores
        )

    def predict(self, X: Any) -> Ints:
        """Return each row's cluster id, or -1 for noise. Refreshes first if stale."""
        rows = self.preprocessor.transform(X)
        self.refresh()
        return _label(self._table, rows)

    def predict_one(self, x: Point) -> int:
        """Return a point's cluster id by the last refresh, which learning keeps recent."""
        return _label(self._table, self.preprocessor.transform(self._one_row(x))).item()

    def score_one(self, x: Point) -> float:
        """Return a point's outlier score."""
        rows = self.preprocessor.transform(self._one_row(x))
        novelty = self._rules["novelty"][0]  # that alone needs the micro-clusters
        return float((self.assign_prepared(rows)[1] if novelty else self._baseline.score(rows))[0])

    def accept(self, cluster: int | None = None) -> None:
        """Count a cluster, or else all that has been learnt, as normal from now on."""
        clusters = self._table.cells["cluster"][: size(self._table)]
        self._baseline.accept(
            self._table, np.flatnonzero((clusters == cluster) | (cluster is None))
        )

    def erase(self, erased: Erased) -> None:
        """Drop each micro-cluster and cluster that is one of these points alone."""
        before, places = self._table, self._lineage.places
        self._table, gone = erased.without_cells(before), erased.among(places.means)
        self._lineage.places = type(places)._make(part[~gone] for part in places)
        self._baseline.erase(erased)
        if (
            self._table is not before
            or gone.any()
            or erased.among(self._lineage.summary.means).any()
        ):
            self._regroup()

    def refresh(self) -> None:
        """Regroup the micro-clusters, carry the ids over and note the events, if stale."""
        if self.stale:
            self._regroup()

    def clusters(self) -> list[Cluster]:
        """The clusters as of the last refresh, by ascending id."""
        return self._describe(*self._lineage.summary) if self._seen else []

    def tree(self) -> list[Branch]:
        """The clusters of the last refresh, the groups above them and their parts, weighed now."""
        if not size(self._table):
            return []
        merges = merges_of(self._table, self._wanted())
        return [
            branch._replace(
                center=to_user(branch.center[None], self._metric)[0],
                radius=float(length_to_user(np.array(branch.radius), self._metric)),
            )
            for branch in outline(self._table, merges, self.params.mu)
        ]

    def known_ids(self) -> set[int]:
        """The ids of the clusters, and of those that are gone but would get theirs back."""
        return set(self._lineage.places.ids.tolist())

    def micro_clusters(self) -> MicroClusters:
        """The micro-clusters as of now. Under haversine, CF1 and CF2 are in degrees."""
        return micro_clusters_of(self._table, self.params, self.preprocessor)

    def macro(self, link: Link) -> Ints:
        """Group `micro_clusters()` by any link, changing nothing. Groups count from 0."""
        return self._groups(link)[0][by_id(self._table)]

    def predict_by(self, X: Any, link: Link) -> Ints:
        """Label rows with the groups that `macro(link)` gives, changing nothing."""
        rows, cells, n = self.preprocessor.transform(X), self._table.cells.copy(), size(self._table)
        cells["cluster"][:n], cells["reach2"][:n] = self._groups(link)
        return _label(self._table._replace(cells=cells), rows)

    def take_events(self) -> list[Event]:
        """Return and forget the events since the last call."""
        events = list(self._lineage.events)
        self._lineage.events.clear()
        return events

    def set_half_life(self, value: float | None) -> None:
        """Fade at another rate from now on, keeping the ids. The unit stays the same."""
        t_max = self._rules["t_max"][0]
        super().set_half_life(value)
        restart_expiry(self._table, self._rules, t_max)
        if self._seen:
            clock = float(self._table.state["clock"][0])
            self._schedule.plan(self._seen, clock, clock, value, self.preprocessor.timed)

    def _look(self, next_time: float | None) -> None:
        """Refresh unless the clusters are as they were, and plan the next look."""
        schedule, seen, clock = self._schedule, self._seen, float(self._table.state["clock"][0])
        schedule.passed += 1
        points, is_cheap = seen - schedule.looked, self.params.link != "auto"
        if is_cheap or self._lineage.is_outdated(self._table, points, self.params.mu):
            schedule.note_change()
        if schedule.insists(seen, self._refreshed):
            self.refresh()
        next_time = clock if next_time is None else next_time
        schedule.plan(seen, clock, next_time, self.stream.half_life, self.preprocessor.timed)

    def _regroup(self, afresh: bool = False) -> None:
        """With `afresh` the present clusters give their ids, but have no hold on the grouping."""
        table = self._table
        if afresh:
            table = table._replace(cells=table.cells.copy())
            table.cells["cluster"] = -1
        groups, reach2 = find_groups(table, self.params, self.params.link, self._wanted())
        self._table.cells["reach2"][: size(table)] = reach2
        relabelled = self._lineage.follow(self._table, groups, self.params.link == "auto")
        self._schedule.note_refresh(relabelled, len(self._lineage.summary.ids))
        self._refreshed = self._seen
        if self.trace:
            self.trace.refreshes.append((self._seen, self.clusters()))

    def _groups(self, link: Link) -> tuple[Ints, Floats]:
        return find_groups(self._table, self.params, link, self._wanted())

    def _wanted(self) -> Wanted:
        params, scaled = self.params, bool((self._table.gain != 1).any())
        radius = params.max_radius and length_from_user(params.max_radius, self._metric)
        return Wanted(
            params.mu, scaled and self.stream.scale != "minmax", params.n_clusters, radius
        )

    def _outlasts(self, times: Floats, first: int, end: int, n: int) -> bool:
        """Whether rows first..end-1 would be over a half-life old by the next look."""
        half_life, last = self.stream.half_life, min(n, end + self._schedule.count - self._seen)
        if half_life is None or first == end:
            return False
        span = times[first:last].max() - times[first] if self.preprocessor.timed else last - first
        return bool(span > half_life)

    def _space_changed(self, change: SpaceChange) -> None:
        super()._space_changed(change)
        table, ratio = self._table, change.ratio
        if self.params.epsilon is None:
            for name in ("reach2", "epsilon2"):
                table.cells[name] = np.minimum(table.cells[name], 1e230) * ratio**2
            table.state["epsilon"] = np.minimum(table.state["epsilon"], 1e110) * ratio

    def _params_changed(self, changed: set[str]) -> None:
        if self._seen:
            self._table = shrink(self._table, self._rules, self.params.max_micro_clusters)
            self._regroup(afresh=bool(changed & {"n_clusters", "max_radius"}))

    def _most_cells(self) -> int:
        return self.params.max_micro_clusters

    def _configure(self) -> None:
        params, half_life, state = self.params, self.stream.half_life, self._table.state
        halving = params.rules == "halving"
        self._rules[0] = (
            params.epsilon is None,
            halving,
            params.epsilon is None and self._metric == "cosine",
            params.max_micro_clusters,
            params.beta * params.mu,
            params.outlier_life(half_life) or NEVER,
            (self._wanted().max_radius or np.inf) ** 2,
        )
        state["rate"] = 1 / half_life if half_life and not halving else 0
        if params.epsilon is not None:
            state["epsilon"] = length_from_user(params.epsilon, self._metric)
        if self._baseline.width != len(self._table.gain):
            self._baseline = Baseline(len(self._table.gain), self._metric)
            self._lineage = Lineage(len(self._table.gain))
        given = length_from_user(params.epsilon or 0.0, self._metric)
        self._baseline.configure(half_life, self.preprocessor.timed, self._warm_up, given)

    def _dump(self) -> State:
        meta, arrays = self._lineage.dump()
        meta |= {"schedule": self._schedule, "refreshed": self._refreshed}
        return meta, arrays | self._baseline.dump()

    def _load(self, meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        self._schedule = msgspec.convert(meta["schedule"], Schedule)
        self._refreshed = msgspec.convert(meta["refreshed"], int)
        require(0 <= self._refreshed <= self._seen < self._schedule.count < 2**62, "schedule")
        require(0 <= self._schedule.since <= self._seen, "schedule")
        require(0 <= self._schedule.looked <= self._seen, "schedule")
        self._lineage.load(self._table, meta, arrays)
        if "past.state" in arrays:
            self._baseline.load(arrays, self._seen)
        else:
            self._baseline.resume(self._table)


def _label(table: CFTable, rows: Floats, scores: Floats = _NO_SCORES) -> Ints:
    clusters = np.empty(len(rows), np.int64)
    label(table, rows, clusters, scores, new_scratch(table))
    return clusters
