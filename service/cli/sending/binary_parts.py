"""Arrow, Parquet and .npy files, cut between rows."""

import io
import os
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from service.cli.sending import parts
from service.cli.sending.parts import Part
from service.cli.sending.source import Source
from shoal.points.formats import arrow_ipc, expansion, media, npy, parquet
from shoal.points.formats.arrow_column import plain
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
    row_bytes = max(dtype.itemsize, expansion.VALUE_BYTES) * (shape[1] if shape[1:] else 1)
    step = shape[0] if header.is_one_point else max(1, parts.PART_BYTES // row_bytes)
    for start in range(0, shape[0], step):
        # Mapped afresh each time, so that the pages already sent are let go.
        rows = np.memmap(file, dtype, "r", offset, shape, order)[start : start + step]
        np.save(body := io.BytesIO(), np.ascontiguousarray(rows), allow_pickle=False)
        count = 1 if header.is_one_point else len(rows)
        yield body.getvalue(), count, (start + len(rows)) / shape[0]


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
        for table in _regrouped(batches, source):
            rows += table.num_rows
            yield arrow_ipc.write(table), table.num_rows, rows / total if total else source.done()


def _regrouped(batches: Iterator[Any], source: Source) -> Iterator[Any]:
    """Tables of about a part's size, however large or small the file's own batches are."""
    held, size = [], 0.0
    for batch in batches:
        expansion.check_schema(batch.schema, 1)
        batch.validate(full=True)
        most = parts.PART_BYTES * min(8, 1 + batch.num_columns // 128)
        before = np.concatenate([[0], np.cumsum(expansion.row_bytes(batch))])
        start = 0
        while start < batch.num_rows and batch.num_columns:
            end = min(batch.num_rows, int(np.searchsorted(before, before[start] + most - size)))
            columns = [plain(column[start:end]) for column in batch.columns]
            held.append(pa.record_batch(columns, batch.schema.names))
            start, size = end, size + before[end] - before[start]
            if size >= most or (source.is_live and source.media_type == media.ARROW):
                yield pa.Table.from_batches(held).combine_chunks()
                held, size = [], 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()
