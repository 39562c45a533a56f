"""All that a stream knows: a fold over its log, which takes nothing from anywhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, groupby
from typing import Any

import msgspec
import numpy as np

import stream_algos
from service.models import MAIN, MODELS
from service.settings import ModelName, SettingsChange, StreamSettings
from service.streams.fold.feed import Feed
from service.streams.fold.history import ROUNDING, Frame
from service.streams.fold.models import Labels, Models
from service.streams.fold.observers import Observers
from service.streams.log.entries import (
    Attributes,
    AttributeType,
    Change,
    Entry,
    Erase,
    Mark,
    Noted,
    Points,
    Purged,
    Remnant,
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
from stream_algos.erased import Erased
from stream_algos.preprocess.clock import JUDGE, NOW, SHIFT
from stream_algos.preprocess.sphere import to_user
from stream_algos.serialization import DamagedState, require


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
    name: str | None
    related_names: tuple[str | None, ...]
    center: bytes  # float64, or empty

    def record(self) -> dict[str, Any]:
        """As the API gives it."""
        center = np.frombuffer(self.center, "<f8") if self.center else None
        return msgspec.structs.asdict(self) | {"center": center}


class Erasure(msgspec.Struct, frozen=True):
    """An Erase whose points may still be in the store."""

    position: int
    runs: bytes
    by_id: bool


class Facts(msgspec.Struct):
    """The part of the state that is not arrays."""

    seen: int = 0
    clock: float | None = None
    layout: Layout | None = None
    digest: str = ""  # of the layout, as the store has it
    attributes: dict[str, AttributeType] = {}
    index: LogIndex = msgspec.field(default_factory=LogIndex)
    events: list[Event] = []
    erasing: list[Erasure] = []
    erased_at: int = 0  # the position of the last Erase by id
    names: dict[ModelName, dict[int, str]] = msgspec.field(
        default_factory=lambda: {name: {} for name in MODELS}
    )
    feeds: dict[str, Feed] = {}  # a fleet's


@dataclass
class StreamState:
    settings: StreamSettings
    facts: Facts = field(default_factory=Facts)
    models: Models | None = None
    observers: Observers = field(default_factory=Observers)

    @cached_property
    def reader(self) -> Reader:
        assert self.facts.layout
        return Reader(self.settings, self.facts.layout)

    @property
    def features(self) -> list[str]:
        return self.facts.layout.features if self.facts.layout else []

    @property
    def hidden(self) -> tuple[bytes, ...]:
        """The seqs that readers must pass over, as runs."""
        return tuple(erasure.runs for erasure in self.facts.erasing if erasure.runs)

    def stale(self, model: str = MAIN) -> bool:
        """Whether that model's clusters leave out the latest points."""
        return self.models is not None and bool(self.models[model].stale)

    @property
    def scale(self) -> str:
        """The scaling in use."""
        if self.settings.scale != "auto":
            return self.settings.scale
        return (
            "standard" if self.models and self.models.preprocessor.scaling is not None else "none"
        )

    @property
    def nbytes(self) -> int:
        """Roughly the memory held."""
        models = sum(model.nbytes for model in self.models.values()) if self.models else 0
        records = len(self.facts.events) + len(self.facts.index.segments) + len(self.features)
        records += sum(len(feed.runs) + len(feed.reached) for feed in self.facts.feeds.values())
        centers = 8 * len(self.features) * min(len(self.facts.events), self._most_centers)
        return models + 200 * records + centers + self.observers.nbytes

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

    def _apply(self, entry: Entry) -> None:
        match entry:
            case Start():
                self.facts.layout, self.facts.digest = entry.layout, entry.digest
                self.models = Models.start(self.settings, entry) if entry.layout.fields else None
            case Mark() if self.models:
                for each in self.models.values():
                    each.refresh()
                self._note_refreshes(self.models, np.empty(0))
            case Rename(model, cluster, None):
                self.facts.names[model].pop(cluster, None)
            case Rename(model, cluster, str(name)):
                self.facts.names[model][cluster] = name
                if self.models and model == MAIN:
                    self.models.main.accept(cluster)
            case Change():
                self._change(SettingsChange.model_validate(entry.change))
            case Attributes(names):
                for name in names:
                    self.facts.attributes.setdefault(name, "mixed")
            case Noted(kind):
                self.facts.feeds.setdefault(kind, Feed()).add(entry)
            case Erase():
                self._erase(entry)
            case Purged(through):
                self.facts.erasing = [e for e in self.facts.erasing if e.position > through]
            case Remnant():
                raise DamagedState("its log has been purged, and no snapshot from after that")

    def _erase(self, entry: Erase) -> None:
        facts, position = self.facts, self.facts.index.head + 1
        facts.erasing = [*facts.erasing, Erasure(position, entry.runs, not entry.aged)]
        if facts.layout:
            facts.erased_at = facts.erased_at if entry.aged else position
            # The reason why a field is not the time may quote a row.
            reasons = tuple((n, why.split(", since row ")[0]) for n, why in facts.layout.reasons)
            facts.layout = msgspec.structs.replace(facts.layout, reasons=reasons)
        self.observers.drop_findings(entry.runs)
        if not (entry.features and (models := self.models)):
            return
        erased = models.erase(np.frombuffer(entry.features, "<f8").reshape(-1, len(self.features)))
        self._note_refreshes(models, np.empty(0))
        for name in MODELS:
            self._drop_names(models, name)
        centers = Erased(to_user(erased.rows, models.preprocessor.metric))
        self.observers.drop_expectations(erased)
        self.observers.history.erase(centers)
        centred = [i for i, event in enumerate(facts.events) if event.center]
        places = np.array([np.frombuffer(facts.events[i].center, "<f8") for i in centred])
        for i in compress(centred, centers.among(places, ROUNDING[models.coarse])):
            facts.events[i] = msgspec.structs.replace(facts.events[i], center=b"")

    def _change(self, change: SettingsChange) -> None:
        before, self.settings = self.settings, change.applied_to(self.settings)
        if self.models:
            changed = self.models.follow(before, self.settings)
            self._note_refreshes(self.models, np.empty(0))
            for name in changed:
                self._drop_names(self.models, name)

    def _learn(self, run: list[Points], refresh: bool, labels: bool) -> Labels | None:
        facts, found, clock = self.facts, None, None
        require(facts.layout, "points before its layout")
        if self.models is not None:
            batch = batch_of(run, len(self.features), attributes=False)
            by_time, trace = self.settings.by_time, self.models.trace
            ready, times = self.models.prepare(batch, by_time)
            history, half_life, shift = self.observers.history, None, self.models.preprocessor.shift
            if by_time:
                clock, half_life = (
                    self.models.preprocessor.clock,
                    length_of(self.settings.half_life),
                )
            elif facts.layout and facts.layout.time:
                times = history.believe(times, facts.clock)
                clock, shift = history.clock[NOW], history.clock[SHIFT]
            if shift and (judge := JUDGE - facts.seen) >= 0:  # the clock has just gone back
                times[:judge], facts.clock = times[judge], None
                history.go_back(float(times[judge]))
            trace.wanted += history.plan(facts.seen, times, half_life)
            found = self.models.learn(ready, refresh, labels)
            self.observers.add(trace.findings.pop(), batch.time)
            self._note_refreshes(self.models, times)
        for entry in run:
            facts.seen += entry.count
            facts.clock = later(facts.clock, entry.latest) if clock is None else clock
            for name, (kind, _) in entry.attributes.items():
                facts.attributes[name] = widen(facts.attributes.get(name, kind), kind)
        return found

    def _note_refreshes(self, models: Models, times: Floats) -> None:
        """Take new frames and events. `times` are of the points just learnt, not yet counted."""
        if models.trace.refreshes:
            self._remember(models, times)
        for name in MODELS:  # the main model's have just been taken
            if models[name].take_events():
                self._drop_names(models, name)

    def _remember(self, models: Models, times: Floats) -> None:
        facts, history, events = self.facts, self.observers.history, models.main.take_events()
        clocks, coarse = np.maximum.accumulate(times), models.coarse
        by_seen = {seq + 1: list(group) for seq, group in groupby(events, lambda event: event.seq)}
        for seen, clusters in models.trace.refreshes:
            learnt = seen - facts.seen
            time = later(facts.clock, float(clocks[learnt - 1]) if learnt else None)
            frame = Frame.of(seen, time or 0.0, clusters, facts.names[MAIN], coarse)
            if happened := by_seen.pop(seen, None):
                before = history.frames[-1].clusters() if history.frames else []
                self._publish(happened, time, {c.id: c.center for c in (*before, *clusters)})
            history.add(frame)
        models.trace.refreshes.clear()
        if events:
            self._drop_names(models, MAIN)

    def _publish(
        self, events: list[stream_algos.Event], time: float | None, centers: dict[int, Floats]
    ) -> None:
        kept, names = self.facts.events, self.facts.names[MAIN]
        for seq, kind, cluster, related, weight in events:
            n = kept[-1].n + 1 if kept else 1
            named = names.get(cluster), tuple(map(names.get, related))
            center = np.asarray(centers.get(cluster, ()), "<f8").tobytes()
            kept.append(Event(n, seq, time, kind, cluster, related, weight, *named, center))
            if len(kept) > (centred := self._most_centers):
                kept[-centred - 1] = msgspec.structs.replace(kept[-centred - 1], center=b"")
        del kept[: -limits.EVENTS]

    @property
    def _most_centers(self) -> int:
        """How many of the latest events keep their centres."""
        return limits.EVENT_CENTER_BYTES // (8 * max(len(self.features), 1))

    def _drop_names(self, models: Models, model: str) -> None:
        """A forgotten id never returns, so it makes no difference how late its name goes."""
        ids, names = models[model].known_ids(), self.facts.names[model]
        self.facts.names[model] = {id: text for id, text in names.items() if id in ids}
