"""Arrow, Parquet and .npy files, cut between rows."""

import os
import zlib
from collections.abc import Iterator

import numpy as np

from service.cli.sending.parts import Part
from service.cli.sending.source import Source
from shoal.points import bodies
from shoal.points.formats import arrow_ipc, media, npy, parquet
from shoal.points.formats.arrow_table import reading

Piece = tuple[bytes, int, float | None]  # a body, its rows, and how much of the file is done


def of(source: Source) -> Iterator[Part]:
    is_npy = source.media_type == media.NPY
    end = checksum = 0
    for body, rows, done in _of_npy(source) if is_npy else _of_batches(source):
        end, checksum = end + rows, zlib.crc32(body, checksum)
        yield Part(body, media.NPY if is_npy else media.ARROW, rows, end, checksum, done)


def _of_npy(source: Source) -> Iterator[Piece]:
    file = source.seekable()
    header = npy.read_header(file, os.fstat(file.fileno()).st_size)
    shape, order, dtype, offset = header
    step = shape[0] if header.is_one_point else bodies.array_rows(shape, dtype)
    for start in range(0, shape[0], step):
        # Mapped afresh each time, so that the pages already sent are let go.
        rows = np.memmap(file, dtype, "r", offset, shape, order)[start : start + step]
        count = 1 if header.is_one_point else len(rows)
        yield bodies.of_array(rows).content, count, (start + len(rows)) / shape[0]


def _of_batches(source: Source) -> Iterator[Piece]:
    is_parquet, total = source.media_type == media.PARQUET, 0
    with reading("Parquet" if is_parquet else "Arrow"):
        if is_parquet:
            total, batches = parquet.batches(source.seekable())
        elif source.media_type == media.FEATHER:
            batches = arrow_ipc.batches(source.seekable(), is_file=True)
        else:
            batches = arrow_ipc.batches(source.file, is_file=False)
        rows = 0
        at_once = source.is_live and source.media_type == media.ARROW
        for body in bodies.of_batches(batches, at_once):
            rows += body.rows
            yield body.content, body.rows, rows / total if total else source.done()
