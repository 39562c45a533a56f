"""Arrow's stream and file (Feather) formats.

pyarrow allocates whatever a compressed buffer claims to need, and has no limit for it. So the
claims are first read here from each message's header, which is a flatbuffer (Message.fbs and
File.fbs in the Arrow format).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shoal import limits
from shoal.errors import MalformedBody
from shoal.points.formats import arrow_table, expansion
from shoal.points.formats.media import FEATHER, by_magic
from shoal.points.table import PointTable, check_size

_MESSAGE_BYTES = 1024  # the least that each counts for, as a measure of the work it takes


def read(body: bytes) -> PointTable:
    with arrow_table.reading("Arrow"):
        is_file = by_magic(body) == FEATHER
        _check_claims(_file_messages(body) if is_file else pa.ipc.MessageReader.open_stream(body))
        kept, rows, size, scanned = [], 0, 0.0, 0
        for batch in batches(pa.BufferReader(body), is_file):
            expansion.check_schema(batch.schema, rows := rows + batch.num_rows)
            # Batches may share a large dictionary, which is gone through for each of them.
            expansion.check_bytes((scanned := scanned + batch.get_total_buffer_size()) / 16)
            batch.validate(full=True)
            expansion.check_bytes(size := size + expansion.row_bytes(batch).sum())
            kept.append(batch)
        return arrow_table.table_of(pa.Table.from_batches(kept) if kept else pa.table({}))


def batches(source: Any, is_file: bool) -> Iterator[Any]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if is_file:
        file = pa.ipc.open_file(source, options=options)
        return map(file.get_batch, range(file.num_record_batches))
    return (batch for batch in pa.ipc.open_stream(source, options=options))


def write(table: Any) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


class _Flat(NamedTuple):
    """A table in a flatbuffer."""

    data: memoryview
    at: int

    def integer(self, at: int, size: int = 4, signed: bool = False) -> int:
        if not 0 <= at <= len(self.data) - size:
            raise MalformedBody("This is not a whole, valid Arrow file (a header is damaged).")
        return int.from_bytes(self.data[at : at + size], "little", signed=signed)

    def follow(self, at: int) -> "_Flat":
        return _Flat(self.data, at + self.integer(at))

    def field(self, number: int) -> "_Flat | None":
        """The table or vector that a field refers to."""
        fields, slot = self.at - self.integer(self.at, signed=True), 4 + 2 * number
        offset = self.integer(fields + slot, 2) if slot < self.integer(fields, 2) else 0
        return self.follow(self.at + offset) if offset else None

    def structs(self, number: int, width: int) -> Any:
        """A field's vector of structs, each as `width` integers of eight bytes."""
        if (vector := self.field(number)) is None:
            return np.empty((0, width), np.int64)
        count = self.integer(vector.at) * width
        return np.frombuffer(self.data, "<i8", count, vector.at + 4).reshape(-1, width)


def _root(data: Any) -> _Flat:
    return _Flat(memoryview(data), 0).follow(0)


def _file_messages(body: bytes) -> Iterator[Any]:
    pa.ipc.open_file(body)  # which checks the footer
    footer = _root(body[-10 - int.from_bytes(body[-10:-6], "little") : -10])
    for offset, header, _ in [*footer.structs(2, 3).tolist(), *footer.structs(3, 3).tolist()]:
        message = pa.ipc.read_message(pa.py_buffer(body).slice(offset))
        if header & 0xFFFFFFFF not in (message.metadata.size + 4, message.metadata.size + 8):
            raise ValueError("the footer does not match the messages")
        yield message


def _check_claims(messages: Iterator[Any]) -> None:
    size = values = 0.0
    for message in messages:
        batch = _root(message.metadata).field(2)
        if batch and message.type == "dictionary":
            batch = batch.field(1)
        if not batch or message.type == "schema":
            continue
        lengths, buffers = batch.structs(1, 2)[:, 0], batch.structs(2, 2)
        size += _MESSAGE_BYTES + 64 * len(lengths)
        if batch.field(3):  # compressed: each buffer starts with its full length, or with -1
            body = _Flat(memoryview(message.body or b""), 0)
            claims = (body.integer(at, 8, True) for at, length in buffers.tolist() if length)
            size += sum(claim for claim in claims if claim > 0)
        values += np.abs(lengths.astype(float)).sum()
        expansion.check_bytes(size - limits.MIB)
        check_size(int(values) // 64, 32)  # a list's own length is among them
