"""Creating a stream with settings, empty or replayed from another stream's window."""

from contextlib import suppress

from service.errors import Conflict, InvalidRequest, StreamNotFound
from service.points.array_column import ArrayColumn
from service.points.batch import Batch
from service.points.columns import columns_of
from service.points.json_rows import JsonColumn
from service.points.layout import Layout
from service.points.table import Column, Table
from service.settings import Source, StreamSettings, parse
from service.streams.admission import Submission
from service.streams.live import LiveStream
from service.streams.pins import open_window
from service.streams.registry import NameTaken, Streams


async def create(streams: Streams, name: str, settings: StreamSettings) -> tuple[LiveStream, bool]:
    """The stream with these settings, and whether it is new."""
    with suppress(StreamNotFound):
        return await _same(await streams.get(name), settings), False
    try:
        if settings.source:
            return await _replayed(streams, name, settings, settings.source), True
        async with streams.draft(name, settings) as stream:
            return stream, True
    except NameTaken:
        return await _same(await streams.get(name), settings), False


async def _same(stream: LiveStream, settings: StreamSettings) -> LiveStream:
    current = await stream.view(lambda state: state.settings)
    if settings.source:
        settings = _reading_as(current, settings)
    if settings not in (current, stream.replica.definition):
        differing = [name for name, value in settings if value != getattr(current, name)]
        raise Conflict(
            f"Stream {stream.ref.name!r} exists with other settings ({', '.join(differing)}). "
            'PATCH changes retention and half_life; to try others, create a stream with "source".'
        )
    return stream


def _reading_as(other: StreamSettings, settings: StreamSettings) -> StreamSettings:
    """`settings`, with those that describe the points taken from `other` unless they are given."""
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    taken = {name: getattr(other, name) for name in ("features", "missing", "dates")}
    columns = {"columns": other.columns | settings.columns}
    return parse(StreamSettings, taken | given | columns)


async def _replayed(
    streams: Streams, name: str, settings: StreamSettings, source: Source
) -> LiveStream:
    origin = await streams.get(source.stream)
    window = await open_window(origin, source.window)
    theirs, layout = await origin.view(lambda state: (state.settings, state.facts.layout))
    layout = layout or Layout(())
    if not layout.closed and not theirs.features:
        theirs = theirs.model_copy(update={"features": [field.name for field in layout.fields]})
    async with streams.draft(name, _reading_as(theirs, settings)) as stream:
        async for seq, batch in window.rows():
            table = _as_sent(batch, layout, theirs.columns.get("weight"))
            try:
                await stream.submit(Submission(table, batch.features.nbytes, labels=False))
            except InvalidRequest as error:
                raise InvalidRequest(
                    f"The source's points from seq {seq[0]} do not fit. {error.detail}"
                ) from error
        return stream


def _as_sent(batch: Batch, layout: Layout, weight: str | None) -> Table:
    stored = columns_of(batch, layout, list(batch.attributes), weight, time=bool(layout.time))
    columns: dict[str, Column] = {
        name: JsonColumn(cells) if isinstance(cells, list) else ArrayColumn(cells)
        for name, cells in stored.items()
    }
    return Table(columns, len(batch), layout.bare and len(columns) == 1, arrived=batch.time)
