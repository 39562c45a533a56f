"""Reads a fleet's request, whole and before any of it is stored, and sorts its rows by member.

Members that read alike, as all that the fleet has made do, share one reading of the table.
"""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from service.settings import StreamSettings
from service.streams.fleet.members import AT_ONCE, each, in_turns, members_of
from service.streams.live import LiveStream
from service.streams.log.entries import Start
from service.streams.registry import Streams
from service.streams.write.admission import Skipped, first_start
from service.streams.write.sizes import check_size
from shoal.errors import IsFleet, StreamNotFound
from shoal.points.batch import Batch, Integers
from shoal.points.layout import Layout
from shoal.points.reading import Reader
from shoal.points.routing import Routes, shared_layout
from shoal.points.table import Fault, refusal


class Way(NamedTuple):
    """All that a reading depends on. Without a layout, the table gives one."""

    settings: StreamSettings
    layout: Layout | None
    attributes: tuple[str, ...]


class Group(NamedTuple):
    """The good rows of the members that read in one way, member by member."""

    start: Start  # for a member that has no points yet
    batch: Batch
    rows: Integers  # their places in the request
    shares: dict[str, slice]
    gaps: Integers | None  # each row's blank cells, if there are any


class Sorted(NamedTuple):
    groups: list[Group]  # the first is read in the fleet's own way
    skipped: Skipped


class Census(NamedTuple):
    """Of the members that a request names, those that are new and those that read otherwise."""

    new: set[str]
    odd: dict[str, Way]


async def take_census(streams: Streams, fleet: LiveStream, names: Sequence[str]) -> Census:
    census, ours = Census(set(), {}), fleet.replica.state.facts

    def is_usual(member: LiveStream) -> bool:
        facts = member.replica.state.facts
        return (
            facts.digest in (ours.digest, "")
            and member.reading_rules == fleet.reading_rules
            and facts.attributes.keys() <= ours.attributes.keys()
            and not member.by
        )

    async def look_at(name: str) -> None:
        try:
            member = await streams.get(name)
        except StreamNotFound:
            census.new.add(name)
            return
        if member.by:
            raise IsFleet(name)
        if not is_usual(member):
            settings, facts = member.replica.definition, member.replica.state.facts
            census.odd[name] = Way(settings, facts.layout, tuple(facts.attributes))

    if len(absent := {name for name in names if not streams.at_hand(name)}) > AT_ONCE:
        # One listing is far quicker than a look for each, as when a field has endless values.
        listed = await members_of(streams.store, fleet.ref.name)
        census.new.update(absent.difference(member.name for member in listed))
        names = [name for name in names if name not in census.new]
    for some in in_turns(names):
        unsure = [
            name
            for name in some
            if not (
                (member := streams.at_hand(name)) and member.replica.cursor and is_usual(member)
            )
        ]
        await each(look_at, unsure)
    return census


def way_of(fleet: LiveStream) -> Way:
    state = fleet.replica.state
    return Way(state.settings, state.facts.layout, tuple(state.facts.attributes))


def sort(
    routes: Routes,
    usual: Way,
    start: Start | None,
    odd: dict[str, Way],
    done: Collection[str] = (),
    skip_bad_rows: bool = False,
    timed: bool = True,
) -> Sorted:
    """`start` is the fleet's, if it has one. The rows of the members `done` are left out."""
    table, names, codes = routes
    places, ways = {}, [usual]
    group_of = np.zeros(len(names) + 1, int)  # the last is for the rows that name no member
    for code, name in enumerate(names if odd or done else ()):
        if name in done:
            group_of[code] = -1
        elif way := odd.get(name):
            key = way.settings.reading_rules(), way.layout and way.layout.digest, way.attributes
            if key not in places:
                places[key] = len(ways)
                ways.append(way)
            group_of[code] = places[key]
    groups, now = [], time.time()
    faults: dict[int, Fault] = {}
    skipped: Skipped = {}
    for place, (settings, fixed, attributes) in enumerate(ways):
        layout = fixed or shared_layout(table, settings, usual.settings.by, now)
        if not fixed:
            check_size(settings, len(layout.features))
        reader = Reader(settings, layout if timed else msgspec.structs.replace(layout, time=None))
        reading = reader.read(table, attributes, now, timed and not fixed)
        own = group_of[codes] == place
        faults |= {row: fault for row, fault in reading.faults.items() if own[row]}
        skipped |= {row: fault for row, fault in reading.incomplete.items() if own[row]}
        good = np.ones(table.rows, bool)
        good[[*reading.faults, *reading.incomplete]] = False
        rows = np.flatnonzero(own & good)
        rows = rows[np.argsort(codes[rows], kind="stable")]
        if timed and not fixed and len(rows):
            first = first_start(reader, reading.batch.features[good])
        else:
            first = start if start and not place else Start(layout, [], layout.digest)
        blank = np.isnan((batch := reading.batch.take(rows)).features)
        gaps = blank.sum(axis=1) if blank.any() else None
        groups.append(Group(first, batch, rows, _shares(names, codes[rows]), gaps))
    if faults and not skip_bad_rows:
        raise refusal(min(faults), faults[min(faults)], table.line_of)
    return Sorted(groups, dict(sorted((skipped | faults).items())))


def _shares(names: list[str], codes: Integers) -> dict[str, slice]:
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    bounds = [*firsts.tolist(), len(codes)]
    members = map(names.__getitem__, codes[firsts].tolist())
    return dict(zip(members, map(slice, bounds, bounds[1:]), strict=False))
