"""Creating a stream with settings, empty or replayed from another stream's window."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec

from offline.places import find_coordinates
from service.export import columns_of
from service.models import MODELS
from service.settings import Source, StreamSettings
from service.streams import format_1
from service.streams.fleet import members, routing
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.names import NameTaken, require_no_fleet
from service.streams.reach import Reach
from service.streams.read.pins import open_window
from service.streams.registry import Streams
from service.streams.write.admission import Accepted, Submission
from service.streams.write.sizes import check_size
from shoal.errors import Conflict, InvalidRequest, IsFleet, StreamNotFound
from shoal.points.array_column import ArrayColumn
from shoal.points.batch import Batch
from shoal.points.json_rows import JsonColumn
from shoal.points.layout import Field, Layout, Roles, metric_of
from shoal.points.settings import parse
from shoal.points.table import Column, Names, PointTable, refusal


async def create(
    streams: Streams, name: str, settings: StreamSettings, reach: Reach
) -> tuple[LiveStream, bool]:
    """The stream with these settings, and whether it is new."""
    with suppress(StreamNotFound):
        return await _same(await streams.get(name), settings, reach), False
    check_size(settings, len(settings.features or ()))
    try:
        if settings.source:
            return await _replayed(streams, name, settings, settings.source), True
        async with streams.draft(name, settings) as stream:
            return stream, True
    except NameTaken:
        with suppress(StreamNotFound):
            return await _same(await streams.get(name), settings, reach), False
        raise


@asynccontextmanager
async def uploaded(
    streams: Streams, name: str, settings: StreamSettings, submission: Submission, reach: Reach
) -> AsyncIterator[Accepted]:
    """A new stream with its first points, which gets its name only if the block ends well."""
    if settings.source:
        raise InvalidRequest("An upload brings its own points: leave out source.")
    if await streams.store.find(name):
        raise NameTaken(name)
    check_size(settings, len(settings.features or ()))
    if not settings.by:
        async with streams.draft(name, settings) as stream:
            stream.replica.before_append = streams.before_append  # these points are news
            yield _with_points(await stream.submit(submission))
        return
    reach.require(f"{name}:*")
    async with streams.draft(name, settings):
        pass
    try:  # members cannot appear in one step, so a failure takes them away again
        yield _with_points(await routing.ingest(streams, name, submission, reach))
    except Exception:
        await members.delete(streams, name, reach)
        raise


def _with_points(accepted: Accepted) -> Accepted:
    if accepted.skipped and not accepted.points:
        first = refusal(*min(accepted.skipped.items())).detail
        raise InvalidRequest(f"Every row would be skipped, so no stream was made. {first}")
    return accepted


async def _same(stream: LiveStream, settings: StreamSettings, reach: Reach) -> LiveStream:
    current, layout = await stream.view(lambda state: (state.settings, state.facts.layout))
    if layout and settings.metric == metric_of(current, layout):  # the one that `auto` chose
        current = current.model_copy(update={"metric": settings.metric})
    if settings.source:
        settings = _inheriting(current, settings)
    differing = differences(settings, reach.shown(current))
    if differing and differences(settings, reach.shown(stream.replica.definition)):
        raise Conflict(
            f"Stream {stream.ref.name!r} exists with other settings ({', '.join(differing)}). "
            'PATCH changes some of them; to try others, create a stream with "source".'
        )
    return stream


def differences(asked: StreamSettings, stored: StreamSettings) -> list[str]:
    """The settings that differ. One that was left out also matches the default that it once had."""
    former = {n: v for n, v in format_1.DEFAULTS.items() if n not in asked.model_fields_set}
    return [n for n, value in asked if getattr(stored, n) not in (value, former.get(n, value))]


def _inheriting(other: StreamSettings, settings: StreamSettings) -> StreamSettings:
    """`settings`, with all that is not given taken from `other`, unless it has lost its meaning."""
    given, taken = settings.model_dump(exclude_unset=True), other.model_dump()
    other_metric = "metric" in given and settings.metric != other.metric
    other_unit = "half_life" in given and settings.by_time != other.by_time
    for name, model in MODELS.items():
        for key in model.params.lengths * other_metric + model.params.spans * other_unit:
            del taken[name][key]
    if other_metric:
        del taken["scale"]
    roles = Names([name for name in (other.columns | settings.columns).values() if name])
    features = [name for name in other.features or () if not roles.find(name)]
    if given.get("metric", other.metric) == "haversine" and (pair := find_coordinates(features)):
        features = [features[i] for i in sorted(pair)]
    taken |= {"features": features or None, "source": None}
    for name, value in given.items():
        taken[name] = taken[name] | value if isinstance(taken.get(name), dict) else value
    return parse(StreamSettings, taken)


def _as_read(state: StreamState) -> tuple[StreamSettings, Layout]:
    """Settings that declare what the first point decided, which a later window may not show."""
    settings, layout = state.settings, state.facts.layout or Layout(())
    declared: dict[str, Any] = {}
    if not settings.features and (not layout.bare or state.facts.attributes):
        declared["features"] = tuple(field.name for field in layout.fields)
    found: dict[str, str | None] = {"id": layout.key} if layout.key else {}
    if layout.time_guessed:
        found["time"] = layout.time
    elif not layout.time and Roles(settings).field("time", Names(state.facts.attributes)):
        found["time"] = None
    declared["columns"] = settings.columns | found
    return settings.model_copy(update=declared), layout


async def _replayed(
    streams: Streams, name: str, settings: StreamSettings, source: Source
) -> LiveStream:
    origin = await streams.get(source.stream)
    if origin.by:
        raise IsFleet(source.stream)
    await require_no_fleet(streams.store, name, "a stream with `source`")
    await origin.reserve()
    window = await open_window(origin, source.window)
    theirs, layout = await origin.view(_as_read)
    if layout.fields and not {"features", "scale"} & settings.model_fields_set:
        theirs = theirs.model_copy(update={"metric": metric_of(theirs, layout)})  # as `auto` chose
    layout = _spread(layout, Names(list(settings.features or ())))
    async with streams.draft(name, _inheriting(theirs, settings)) as stream:
        async for seq, batch in window.rows():
            table = _as_sent(batch, layout, theirs.columns.get("weight"))
            try:
                await stream.submit(Submission(table, batch.features.nbytes, labels=False))
            except InvalidRequest as error:
                raise InvalidRequest(
                    f"The source's points from seq {seq[0]} do not fit. {error.detail}"
                ) from error
        return stream


def _spread(layout: Layout, wanted: Names) -> Layout:
    """The layout with a field for each value of a vector, if any of them is wanted by name."""
    fields: list[Field] = []
    for field in layout.fields:
        fields += map(Field, field.features) if any(map(wanted.find, field.features)) else [field]
    same = tuple(fields) == layout.fields
    return layout if same else msgspec.structs.replace(layout, fields=tuple(fields), bare=False)


def _as_sent(batch: Batch, layout: Layout, weight: str | None) -> PointTable:
    stored = columns_of(batch, layout, list(batch.attributes), weight, time=bool(layout.time))
    columns: dict[str, Column] = {
        name: JsonColumn(cells) if isinstance(cells, list) else ArrayColumn(cells)
        for name, cells in stored.items()
    }
    bare = layout.bare and len(columns) == 1
    return PointTable(
        columns, len(batch), bare, arrived=batch.time, headerless=bare and layout.headerless
    )
