"""The entries of a stream's log, and their stored form: format (1 byte), CRC-32, MessagePack."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from service.settings import ModelName
from service.streams import format_1
from shoal import limits
from shoal.points.batch import Batch, Integers
from shoal.points.layout import Layout
from shoal.points.table import Floats
from stream_algos.serialization import DamagedState, UnknownFormat, require

FORMAT = 2
ENTRY_BYTES = limits.MIB  # a batch is split into entries of about this size

AttributeType = Literal["boolean", "integer", "long", "number", "text", "mixed"]
"""A long is an integer that a float would round."""

_TYPES: dict[type, AttributeType] = {bool: "boolean", int: "integer", float: "number", str: "text"}


class _Entry(msgspec.Struct, array_like=True):
    pass


class Start(_Entry, tag=0):
    """Fixes the layout. `means` stand in for missing values until real ones have been seen.

    The store checks `digest` at each append. It is kept, since a later `Layout` may hash otherwise.
    """

    layout: Layout
    means: list[float]
    digest: str = ""


class Points(_Entry, tag=1, gc=False):
    """Little-endian float64 columns; a time or weight that all rows share is stored once."""

    count: Annotated[int, msgspec.Meta(gt=0, le=limits.ROWS)]
    earliest: float
    latest: float
    features: bytes
    time: bytes
    weight: bytes
    attributes: dict[str, tuple[AttributeType, bytes]]  # each a JSON array


class Mark(_Entry, tag=2):
    """The clusters are refreshed here."""


class Rename(_Entry, tag=3):
    model: ModelName
    cluster: int
    name: str | None


class Change(_Entry, tag=4):
    """A SettingsChange."""

    change: dict[str, Any]


class Aged(msgspec.Struct, array_like=True):
    """What a search of the first `seen` points for those past `retention.age` left."""

    seen: int
    first: int  # the oldest seq that is left
    earliest: float | None  # the earliest time that is left
    until: float | None  # the latest time that is not


class Erase(_Entry, tag=5):
    """Points leave the state here, and are then to be purged from the store.

    The models know a point by its `features` alone, so this entry has to be purged as well.
    """

    runs: bytes  # their seqs, as in `runs`
    features: bytes = b""
    aged: Aged | None = None  # if they go by age, and not by id


class Purged(_Entry, tag=6):
    """The store no longer holds the points of any Erase up to that position."""

    through: int


class Remnant(_Entry, tag=7):
    """Takes the place of an entry that held something erased. It can be read, but not folded."""

    count: Annotated[int, msgspec.Meta(ge=0, le=limits.ROWS)] = 0  # of the seqs that it spans
    kept: bytes = b""  # a bit for each of them, if any is left
    points: Points | None = None


class Attributes(_Entry, tag=8):
    """In a fleet's log: attributes that its members' points have brought."""

    names: list[str]


class Noted(_Entry, tag=9):
    """In a fleet's log: how far its members have got, for the feed of that `kind`."""

    kind: Literal["events", "incidents"]
    members: list[tuple[str, str, int]]  # name, incarnation and count
    gone: list[str]  # incarnations


Entry = Start | Points | Mark | Rename | Change | Erase | Purged | Remnant | Attributes | Noted

_join = bytearray().join  # the models would copy an array that is read-only
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry).decode
_decode_cells = msgspec.json.Decoder(list[Any]).decode
_MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_HEAD = np.dtype([("format", "u1"), ("crc", ">u4")])
_SMALL_BYTES = 4096


def encode(entry: Entry) -> bytes:
    body = _encode(entry)
    return b"".join((FORMAT.to_bytes(), zlib.crc32(body).to_bytes(4), body))


def decode(data: bytes) -> Entry:
    body = memoryview(data)[5:]
    if zlib.crc32(body) != int.from_bytes(data[1:5]) or not body:
        raise DamagedState("a log entry's checksum does not match its content")
    if data[0] not in (1, FORMAT):
        raise UnknownFormat(f"a log entry has format {data[0]}; this Shoal reads format {FORMAT}")
    try:
        entry: Entry = _decode(body)
        if data[0] == 1 and isinstance(entry, Start):
            entry.digest = format_1.layout_digest(msgspec.msgpack.decode(body)[1])
    except _MALFORMED as error:
        raise DamagedState(f"a log entry is malformed: {error}") from error
    return entry


def decode_all(stored: Sequence[bytes]) -> list[Entry]:
    """As `decode` of each, and about twice as fast for small ones."""
    if sum(map(len, stored)) < _SMALL_BYTES * len(stored):
        bodies = [data[5:] for data in stored]
        heads = np.frombuffer(b"".join([data[:5].ljust(5) for data in stored]), _HEAD)
        if (heads["format"] == FORMAT).all() and heads["crc"].tolist() == [
            *map(zlib.crc32, bodies)
        ]:
            with suppress(*_MALFORMED):
                return list(map(_decode, bodies))
    return list(map(decode, stored))


def widen(one: AttributeType, other: AttributeType) -> AttributeType:
    """The type that holds the values of both."""
    if one == other:
        return one
    wider = other if one == "integer" else one
    return wider if "integer" in (one, other) and wider in ("long", "number") else "mixed"


def points_of(batch: Batch, split: bool = True) -> list[Points]:
    """A batch as entries that are each quick to read back."""
    rows, time, weight = len(batch), _column(batch.time), _column(batch.weight)
    attributes = {
        name: (kind, msgspec.json.encode(cells))
        for name, cells in batch.attributes.items()
        if (kind := type_of(cells))
    }
    size = batch.features.nbytes + len(time) + sum(len(data) for _, data in attributes.values())
    if split and rows > 1 and size > 2 * ENTRY_BYTES:
        step = max(1, rows * ENTRY_BYTES // size)
        parts = (batch.take(slice(start, start + step)) for start in range(0, rows, step))
        return [entry for part in parts for entry in points_of(part)]
    earliest, latest = (
        (batch.time[0],) * 2 if len(time) == 8 else (batch.time.min(), batch.time.max())
    )
    features = batch.features.tobytes()
    return [Points(rows, float(earliest), float(latest), features, time, weight, attributes)]


def batch_of(entries: Sequence[Points], width: int, attributes: bool = True) -> Batch:
    """The points of some entries, which have `width` features each."""
    rows = sum(entry.count for entry in entries)
    try:
        return Batch(
            np.frombuffer(_join([e.features for e in entries]), "<f8").reshape(rows, width),
            _joined([(entry.time, entry.count) for entry in entries], rows),
            _joined([(entry.weight, entry.count) for entry in entries], rows),
            _attributes(entries) if attributes else {},
        )
    except (ValueError, RecursionError) as error:
        raise DamagedState(f"stored points do not fit the stream: {error}") from error


def span(entry: Entry) -> int:
    """How many seqs an entry takes up."""
    return entry.count if type(entry) is Points or type(entry) is Remnant else 0


def stored_points(entries: Sequence[Entry], first: int) -> tuple[Integers, list[Points]]:
    """The points that entries still hold, after the seq of each. The first entry's is `first`."""
    found, gaps, end = [], [], first
    for entry in entries:
        if type(entry) is Points:
            found.append(entry)
            end += entry.count
        elif type(entry) is Remnant:
            kept = np.unpackbits(np.frombuffer(entry.kept or b"\0", np.uint8), count=entry.count)
            require(kept.sum() == (entry.points.count if entry.points else 0), "counts of points")
            found += [entry.points] if entry.points else []
            gaps.append(end - first + np.flatnonzero(kept == 0))
            end += entry.count
    seq = np.arange(first, end)
    return np.delete(seq, np.concatenate(gaps)) if gaps else seq, found


def without(entry: Entry, gone: NDArray[np.bool_], width: int) -> Remnant:
    """What is left of an entry. `gone` has a value for each seq that it spans."""
    if gone.all():
        return Remnant(len(gone))
    rows, points = stored_points([entry], 0)
    if not len(left := np.flatnonzero(~gone[rows])):
        return Remnant(len(gone))
    kept = np.zeros(len(gone), bool)
    kept[rows[left]] = True
    (rest,) = points_of(batch_of(points, width).take(left), split=False)
    return Remnant(len(gone), np.packbits(kept).tobytes(), rest)


def _column(values: Floats) -> bytes:
    data = values.tobytes()
    return data[:8] if data == data[:8] * len(values) else data


def _joined(columns: list[tuple[bytes, int]], rows: int) -> Floats:
    whole = _join([data * count if len(data) == 8 else data for data, count in columns])
    return np.frombuffer(whole, "<f8").reshape(rows)


def type_of(cells: list[Any]) -> AttributeType | None:
    kind = None
    for found in set(map(type, cells)) - {type(None)}:
        kind = widen(kind or _TYPES.get(found, "mixed"), _TYPES.get(found, "mixed"))
    if kind in ("integer", "number"):
        whole = cells if kind == "integer" else [cell for cell in cells if type(cell) is int]
        if (most := max(map(abs, filter(None, whole)), default=0)) > 2**53:
            return widen(kind, "long" if most < 2**63 else "mixed")
    return kind


def cells_of(entries: Sequence[Points], name: str) -> list[Any]:
    """An attribute's values, decoded in one call."""
    parts = [
        stored[1][1:-1] if (stored := entry.attributes.get(name)) else (b",null" * entry.count)[1:]
        for entry in entries
    ]
    cells = _decode_cells(b"[%b]" % b",".join(parts))
    require(len(cells) == sum([entry.count for entry in entries]), "counts of attributes' values")
    return cells


def _attributes(entries: Sequence[Points]) -> dict[str, list[Any]]:
    names = dict.fromkeys([name for entry in entries for name in entry.attributes])
    return {name: cells_of(entries, name) for name in names}
