"""The stored form of a model: JSON and raw arrays under a version and a checksum.

    magic (4 bytes) | version (u32) | CRC-32 of the rest (u32) | JSON length (u32) | JSON | arrays

All numbers are little-endian, and each array starts at a multiple of eight bytes.
"""

import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

MAGIC = b"SHOL"
VERSION = 1

State = tuple[dict[str, Any], dict[str, NDArray[Any]]]
"""JSON-able values, and arrays."""

_PREFIX = struct.Struct("<4sIII")
_CHECKED_FROM = 12
_DTYPES = {
    dtype.str: dtype
    for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")
    for dtype in [np.dtype("<" + code)]
}
_Shape = list[Annotated[int, msgspec.Meta(ge=0)]]
_HEADER = msgspec.json.Decoder(tuple[dict[str, Any], list[tuple[str, str, _Shape]]])


class DamagedState(ValueError):
    """The bytes are not a whole, consistent state."""


class UnknownFormat(ValueError):
    """The bytes were written in a format that this version does not read."""


def pack(meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Encode JSON-able `meta` (infinities become null) and arrays of numbers or booleans."""
    listing = []
    parts: list[Any] = []
    for name, array in arrays.items():
        if array.dtype.str not in _DTYPES:
            raise TypeError(f"array {name!r} has type {array.dtype}, which cannot be stored")
        listing.append((name, array.dtype.str, array.shape))
        parts += (np.ascontiguousarray(array), bytes(-array.nbytes % 8))
    header = msgspec.json.encode((meta, listing))
    header += b" " * (-len(header) % 8)
    checksum = zlib.crc32(header, zlib.crc32(len(header).to_bytes(4, "little")))
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([_PREFIX.pack(MAGIC, VERSION, checksum, len(header)), header, *parts])


def nested(state: State) -> NDArray[np.uint8]:
    """A packed state as an array, to be stored inside another."""
    return np.frombuffer(pack(*state), np.uint8)


def unpack(data: bytes) -> State:
    """Decode what `pack` wrote. The arrays are read-only views of `data`."""
    if len(data) < _PREFIX.size or data[:4] != MAGIC:
        raise DamagedState("this is not a stored Shoal state")
    _, version, checksum, length = _PREFIX.unpack_from(data)
    if version != VERSION:
        raise UnknownFormat(f"the state has format {version}; this Shoal reads format {VERSION}")
    view = memoryview(data)
    if zlib.crc32(view[_CHECKED_FROM:]) != checksum:
        raise DamagedState("the state's checksum does not match its content")
    offset = _PREFIX.size + length
    arrays = {}
    try:
        meta, listing = _HEADER.decode(view[_PREFIX.size : offset])
        for name, code, shape in listing:
            array = np.frombuffer(data, _DTYPES[code], math.prod(shape), offset)
            arrays[name] = array.reshape(shape)
            offset += array.nbytes + -array.nbytes % 8
    except (ValueError, KeyError, OverflowError, RecursionError) as error:
        raise DamagedState(f"the state's header is malformed: {error}") from error
    if offset != len(data):
        raise DamagedState("the state's length does not match its header")
    return meta, arrays


@contextmanager
def malformed_is_damaged() -> Iterator[None]:
    """Report a stored value that is absent, or of the wrong type or size, as DamagedState."""
    try:
        yield
    except (DamagedState, UnknownFormat):
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise DamagedState(f"the state is malformed ({error!r:.200})") from error


def require(condition: object, what: str) -> None:
    """Refuse a stored state unless `condition` holds."""
    if not condition:
        raise DamagedState(f"the state has inconsistent {what}")


def restore(stored: NDArray[Any], into: NDArray[Any], what: str) -> None:
    """Copy a stored array into its place, if it fits exactly and holds no NaN or infinity.

    Records are stored as their bytes.
    """
    if into.dtype.names:
        require(stored.dtype == np.uint8 and stored.shape == (into.nbytes,), what)
        stored = stored.view(into.dtype)
        require(all(np.isfinite(stored[name]).all() for name in into.dtype.names), what)
    else:
        require(stored.dtype == into.dtype and stored.shape == into.shape, what)
        require(np.isfinite(stored).all(), what)
    into[...] = stored
