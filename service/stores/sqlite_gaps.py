"""Zeroes the unused middle of each b-tree page in a SQLite file.

When SQLite moves rows between pages it can leave copies there, which `secure_delete` does not
reach. Short of VACUUM, no statement clears them. Only bytes that SQLite never reads are written.
The layout is that of sections 1.6 and 1.8 of https://www.sqlite.org/fileformat2.html.
"""

import os
import struct
from collections.abc import Iterator
from io import FileIO

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by the first byte: interior pages, then leaves
_ROOT, _BRANCH = 1, 5  # the types of b-tree pages in a pointer map
_ENTRY_BYTES = 5
_LOCK_BYTE = 2**30


def zero_gaps(file: FileIO, size: int, pages: int) -> None:
    """The file has `pages` of this `size`, pointer maps, and an empty write-ahead log."""
    for number in _b_tree_pages(file, size, pages):
        page = _read(file, size, number)
        kind, _, cells, content = struct.unpack_from(">BHHH", page)
        start = _HEADER_BYTES[kind] + 2 * cells
        if (gap := page[start : content or size]) != bytes(len(gap)):
            file.seek((number - 1) * size + start)
            file.write(bytes(len(gap)))
    os.fsync(file.fileno())


def _b_tree_pages(file: FileIO, size: int, pages: int) -> Iterator[int]:
    """Each pointer map gives the types of the pages that follow it. Page 1 holds the schema."""
    span, lock_page = size // _ENTRY_BYTES + 1, _LOCK_BYTE // size + 1
    for first in range(2, pages, span):
        at = first + (first == lock_page)
        types = _read(file, size, at)[::_ENTRY_BYTES]
        for number, kind in zip(range(at + 1, min(first + span, pages + 1)), types, strict=False):
            if kind in (_ROOT, _BRANCH) and number != lock_page:
                yield number


def _read(file: FileIO, size: int, number: int) -> bytes:
    file.seek((number - 1) * size)
    return file.read(size)
