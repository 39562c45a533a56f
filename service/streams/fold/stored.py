"""The stored forms of a stream's definition and of its snapshots: versioned and checksummed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec

from service.models import MODELS
from service.settings import StreamSettings
from service.streams import format_1
from service.streams.fold.models import Models
from service.streams.fold.observers import Observers
from service.streams.fold.state import Facts, StreamState
from service.streams.log.index import LogIndex
from shoal.errors import DamagedStream
from shoal.points.layout import stream_params
from shoal.points.settings import length_of
from stream_algos.preprocess.stage import Preprocessor
from stream_algos.serialization import (
    DamagedState,
    UnknownFormat,
    malformed_is_damaged,
    nested,
    pack,
    require,
    unpack,
)

FORMAT = 2


class UnreadableFormat(DamagedStream):
    code = "unknown_format"


@contextmanager
def reading_stream(name: str) -> Iterator[None]:
    """Report stored data that cannot be read as a fault of that one stream."""
    try:
        yield
    except UnknownFormat as error:
        raise UnreadableFormat(
            f"Stream {name!r} cannot be opened: {error}. Use the version of Shoal that wrote it."
        ) from error
    except DamagedState as error:
        raise DamagedStream(
            f"Stream {name!r} is damaged: {error}. Delete it, and restore it from a backup."
        ) from error


@contextmanager
def _unpacked(data: bytes) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    meta, arrays = unpack(data)
    if (found := meta.get("format")) not in (1, FORMAT):
        raise UnknownFormat(f"it has format {found!s:.20}; this Shoal reads format {FORMAT}")
    with malformed_is_damaged():
        yield meta, arrays


def _header(settings: StreamSettings) -> dict[str, Any]:
    return {"format": FORMAT, "settings": settings.model_dump(mode="json")}


def encode_definition(settings: StreamSettings) -> bytes:
    return pack(_header(settings), {})


@lru_cache(maxsize=16)  # a fleet's members have the same
def decode_definition(data: bytes) -> StreamSettings:
    with _unpacked(data) as (meta, _):
        return StreamSettings.model_validate(meta["settings"])


def encode_snapshot(state: StreamState) -> bytes:
    arrays = state.observers.dump()
    if models := state.models:
        arrays["preprocessor"] = nested(models.preprocessor.dump())
        arrays |= {f"models.{name}": nested(model.dump()) for name, model in models.items()}
    return pack({**_header(state.settings), "facts": state.facts}, arrays)


def with_index(snapshot: bytes, index: LogIndex) -> bytes:
    """The same snapshot, for a log that has been cut otherwise."""
    meta, arrays = unpack(snapshot)
    meta["facts"]["index"] = index
    return pack(meta, arrays)


def _check_index(index: LogIndex, seen: int) -> None:
    segments = index.segments
    require(segments and segments[-1].end == seen, "counts")
    require(0 < segments[0].position < 2**53, "positions")
    require(0 <= segments[0].seq <= index.first <= seen < 2**53, "counts")
    require(all(min(s.entries, s.points, s.size - s.entries) >= 0 for s in segments), "counts")
    require(index.size == sum(s.size for s in segments), "sizes")
    for one, other in pairwise(segments):
        require((one.position + one.entries, one.end) == (other.position, other.seq), "positions")


def decode_snapshot(data: bytes) -> StreamState:
    with _unpacked(data) as (meta, arrays):
        if meta["format"] == 1:
            format_1.upgrade_snapshot(meta, arrays)
        state = StreamState(
            StreamSettings.model_validate(meta["settings"]),
            msgspec.convert(meta["facts"], Facts, str_keys=True),
        )
        facts = state.facts
        state.observers = Observers.load(arrays, facts.seen, len(state.features))
        _check_index(facts.index, facts.seen)
        require(facts.names.keys() == MODELS.keys(), "names")
        if state.features:
            state.models = Models.load(
                unpack(arrays["preprocessor"].tobytes()),
                {name: unpack(arrays[f"models.{name}"].tobytes()) for name in MODELS},
            )
            _check_preprocessor(state.models.preprocessor, state)
        return state


def _check_preprocessor(stage: Preprocessor, state: StreamState) -> None:
    settings, stream = state.settings, stage.stream
    require(stage.seen == state.facts.seen, "counts")
    require(not stage.seen or stage.width == len(state.features), "features")
    require(not stage.seen or stage.timed == settings.by_time, "settings")
    require(stream.half_life == length_of(settings.half_life), "settings")
    assert state.facts.layout
    wanted = stream_params(settings, state.facts.layout)
    require((stream.metric, stream.missing) == (wanted.metric, wanted.missing), "settings")
