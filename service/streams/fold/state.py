"""All that a stream knows: a fold over its log, which takes nothing from anywhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from service.settings import SettingsChange, StreamSettings
from service.streams.fold.models import Labels, Models
from service.streams.fold.outliers import RecentOutliers
from service.streams.log.entries import (
    AttributeType,
    Change,
    Entry,
    Mark,
    Model,
    Points,
    Rename,
    Start,
    batch_of,
    widen,
)
from service.streams.log.index import LogIndex, later
from shoal import limits
from shoal.errors import Conflict
from shoal.points.layout import Layout
from shoal.points.reading import Reader
from shoal.points.settings import length_of
from shoal.points.table import Floats
from stream_algos.serialization import require


class NoModels(Conflict):
    code = "no_online_models"

    def __init__(self) -> None:
        super().__init__(
            "This stream has no numeric feature, so it has no online clusters. Run a batch "
            "algorithm for nominal data on it, such as cobweb."
        )


class Event(msgspec.Struct, frozen=True):
    n: int
    seq: int
    time: float | None
    type: str
    cluster: int
    related: tuple[int, ...]
    weight: float


class Facts(msgspec.Struct):
    """The part of the state that is not arrays."""

    seen: int = 0
    clock: float | None = None
    layout: Layout | None = None
    digest: str = ""  # of the layout, as the store has it
    attributes: dict[str, AttributeType] = {}
    index: LogIndex = msgspec.field(default_factory=LogIndex)
    events: list[Event] = []
    names: dict[Model, dict[int, str]] = msgspec.field(
        default_factory=lambda: {"denstream": {}, "kmeans": {}}
    )


@dataclass
class StreamState:
    settings: StreamSettings
    facts: Facts = field(default_factory=Facts)
    models: Models | None = None
    outliers: RecentOutliers = field(default_factory=RecentOutliers)

    @cached_property
    def reader(self) -> Reader:
        assert self.facts.layout
        return Reader(self.settings, self.facts.layout)

    @property
    def features(self) -> list[str]:
        return self.facts.layout.features if self.facts.layout else []

    @property
    def stale(self) -> bool:
        return self.models is not None and bool(self.models.denstream.stale)

    @property
    def scale(self) -> str:
        """The scaling in use."""
        if self.settings.scale != "auto":
            return self.settings.scale
        return "standard" if self.models and self.models.denstream.scaling is not None else "none"

    @property
    def nbytes(self) -> int:
        """Roughly the memory held."""
        models = self.models.denstream.nbytes + self.models.kmeans.nbytes if self.models else 0
        records = len(self.facts.events) + len(self.facts.index.segments) + len(self.features)
        return models + 200 * records + len(self.outliers.current) + 2 * self.outliers.seq.nbytes

    def online(self) -> Models | None:
        """The models, or None before the first point. Refuses a stream that will never have any."""
        if self.facts.layout and not self.models:
            raise NoModels
        return self.models

    def fold(
        self, entries: Sequence[Entry], sizes: Sequence[int], labels: bool = False
    ) -> Labels | None:
        """Apply entries, whose stored sizes are given. Returns the last run of points' labels."""
        found, run = None, []
        for entry, size in zip(entries, sizes, strict=True):
            if isinstance(entry, Points):
                run.append(entry)
            else:
                if run:
                    found, run = self._learn(run, isinstance(entry, Mark), labels), []
                self._apply(entry)
            self.facts.index.add(entry, size, self.settings.retention)
        return self._learn(run, False, labels) if run else found

    def _apply(self, entry: Start | Mark | Rename | Change) -> None:
        match entry:
            case Start():
                self.facts.layout, self.facts.digest = entry.layout, entry.digest
                self.models = Models.start(self.settings, entry) if entry.layout.fields else None
            case Mark() if self.models:
                self.models.denstream.refresh()
                self._note_events(self.models, np.empty(0))
            case Rename(model, cluster, None):
                self.facts.names[model].pop(cluster, None)
            case Rename(model, cluster, str(name)):
                self.facts.names[model][cluster] = name
            case Change():
                before = self.settings
                self.settings = SettingsChange.model_validate(entry.change).applied_to(before)
                if self.models and self.settings.half_life != before.half_life:
                    self.models.denstream.set_half_life(length_of(self.settings.half_life))
                    self.models.kmeans.set_half_life(length_of(self.settings.half_life))

    def _learn(self, run: list[Points], refresh: bool, labels: bool) -> Labels | None:
        facts, found = self.facts, None
        require(facts.layout, "points before its layout")
        if self.models:
            batch = batch_of(run, len(self.features), attributes=False)
            found = self.models.learn(batch, self.settings.by_time, refresh, labels)
            self.outliers.add(facts.seen, found.outlier_score)
            self._note_events(self.models, batch.time)
        for entry in run:
            facts.seen += entry.count
            facts.clock = later(facts.clock, entry.latest)
            for name, (kind, _) in entry.attributes.items():
                facts.attributes[name] = widen(facts.attributes.get(name, kind), kind)
        return found

    def _note_events(self, models: Models, times: Floats) -> None:
        """Number the model's new events. `times` are of the points just learnt, not yet counted."""
        facts = self.facts
        if not (events := models.denstream.take_events()):
            return
        clocks = np.maximum.accumulate(times)
        for seq, kind, cluster, related, weight in events:
            time = later(
                facts.clock, float(clocks[seq - facts.seen]) if seq >= facts.seen else None
            )
            n = facts.events[-1].n + 1 if facts.events else 1
            facts.events.append(Event(n, seq, time, kind, cluster, related, weight))
            for gone in {"died": (cluster,), "merged": related}.get(kind, ()):
                facts.names["denstream"].pop(gone, None)
        del facts.events[: -limits.EVENTS]
