"""Zeroes the unused middle of each b-tree page in a SQLite file.

When SQLite moves rows between pages it can leave copies there, which `secure_delete` does not
reach. Short of VACUUM, no statement clears them. Only bytes that SQLite never reads are written.
The layout is that of sections 1.6, 1.8 and 4.1 of https://www.sqlite.org/fileformat2.html.
"""

import os
import struct
from collections.abc import Iterator
from io import FileIO
from pathlib import Path

import numpy as np

from shoal.points.batch import Integers

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by the first byte: interior pages, then leaves
_ROOT, _BRANCH = 1, 5  # the types of b-tree pages in a pointer map
_ENTRY_BYTES = 5
_LOCK_BYTE = 2**30
_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_NEAR = 8  # pages so close share a read, since each read gives up the GIL


def b_tree_pages(
    file: FileIO, size: int, pages: int, among: Integers | None = None
) -> Iterator[Integers]:
    """Their numbers, for each pointer map in a file of that many `pages` of this `size`.

    A map gives the types of the pages that follow it. Page 1 holds the schema.
    """
    span, lock_page = size // _ENTRY_BYTES + 1, _LOCK_BYTE // size + 1
    for first in range(2, pages, span):
        at = first + (first == lock_page)
        numbers = np.arange(at + 1, min(first + span, pages + 1))
        if among is not None:
            numbers = among[slice(*among.searchsorted([at + 1, at + 1 + len(numbers)]))]
        if len(numbers):
            types = np.frombuffer(_read(file, size, at, at), np.uint8)[::_ENTRY_BYTES]
            kinds = types[numbers - at - 1]
            yield numbers[((kinds == _ROOT) | (kinds == _BRANCH)) & (numbers != lock_page)]


def zero_gaps(file: FileIO, size: int, numbers: Integers) -> None:
    """The numbers ascend, and the file is as a complete checkpoint left it."""
    wrote = False
    for near in np.split(numbers, 1 + np.flatnonzero(np.diff(numbers) > _NEAR)):
        run = near.tolist()
        data = _read(file, size, run[0], run[-1]) if run else b""
        for number in run:
            kind, _, cells, content = struct.unpack_from(
                ">BHHH", data, at := (number - run[0]) * size
            )
            start = _HEADER_BYTES[kind] + 2 * cells
            if (gap := data[at + start : at + (content or size)]) != bytes(len(gap)):
                file.seek((number - 1) * size + start)
                file.write(bytes(len(gap)))
                wrote = True
    if wrote:  # or the last sync would have them all to wait for
        os.fsync(file.fileno())


def pages_in_wal(path: Path, size: int) -> Integers:
    """The numbers, ascending, of the pages in a write-ahead log that has not wrapped round."""
    frame = _FRAME_HEADER_BYTES + size
    if (count := (path.stat().st_size - _WAL_HEADER_BYTES) // frame) <= 0:
        return np.empty(0, np.int64)
    frames = np.memmap(path, ">u4", "r", _WAL_HEADER_BYTES, (count, frame // 4))
    return np.unique(np.array(frames[:, 0], np.int64))


def _read(file: FileIO, size: int, first: int, last: int) -> bytes:
    file.seek((first - 1) * size)
    return file.read((last + 1 - first) * size)
