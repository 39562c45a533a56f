"""Text files, cut between rows."""

import time
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from service.cli.output import Failure, tell
from service.cli.sending.parts import Part
from service.cli.sending.source import Source
from shoal import limits
from shoal.points import bodies
from shoal.points.formats import arrow_ipc, dialect, media, ndjson
from shoal.points.formats.csv_file import CsvFile, UnclearNumber, whole_records
from shoal.points.formats.media import BOM, count_lines

_LONGEST_ROW = 32 * limits.MIB
_SAMPLE_LINES, _SAMPLE_SECONDS = 100, 3  # what a slow pipe gets, to show what its columns hold
_IS_MARK = bytes(code in b'[]{},"' for code in range(256))
_STEP = np.array([(code in b"[{") - (code in b"]}") for code in range(256)], np.int8)


class Block(NamedTuple):
    data: bytes
    line: int
    end: int
    checksum: int
    done: float | None
    last: bool

    def part(self, body: bytes, kind: str, rows: int, line_of: Callable[[int], int]) -> Part:
        return Part(body, kind, rows, self.end, self.checksum, self.done, self.line, line_of)


def blocks(
    source: Source,
    size: int,
    cut: Callable[[bytes], int],
    stops: Collection[int],
    data: bytes = b"",
) -> Iterator[Block]:
    """`cut` says how many bytes are whole rows, and `data` is what has been read already."""
    start, line, checksum, ended, wanted = 0, 1, 0, False, size
    waiting = bool(data) and source.is_live
    while data or not ended:
        if len(data) < wanted and not ended and not waiting:
            data += (more := source.read(wanted - len(data)))
            ended = not more or (len(data) < wanted and not source.is_live)
        waiting = False
        end = cut(data[:-1] if data.endswith(b"\r") else data)  # its \n may be still to come
        end = len(data) if ended else end
        end = min([end, *(stop - start for stop in stops if stop > start)])
        if not end:
            if len(data) > _LONGEST_ROW:
                raise Failure(f"The row at line {line} has no end. Is a quote left open there?")
            wanted += size if len(data) >= wanted else 0
            continue
        whole, data, wanted = data[:end], data[end:], size
        checksum = zlib.crc32(whole, checksum)
        text = whole if start else whole.removeprefix(BOM)
        start += end
        yield Block(text, line, start, checksum, source.done(), ended and not data)
        line += count_lines(whole)


def of_ndjson(source: Source, stops: Collection[int]) -> Iterator[Part]:
    def line_of(block: Block) -> Callable[[int], int]:
        lines = cache(lambda: ndjson.numbers_of_lines(block.data, block.line))
        return lambda row: lines()[row]

    def cut(data: bytes) -> int:
        return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1

    for block in blocks(source, bodies.PART_BYTES, cut, stops):
        rows = sum(map(bool, map(bytes.strip, block.data.splitlines())))
        yield block.part(block.data, media.NDJSON, rows, line_of(block))


def of_json(source: Source, stops: Collection[int]) -> Iterator[Part]:
    """An array of points is cut before a comma. Anything else is one point, and goes whole."""
    commas: Any = None

    def cut(data: bytes) -> int:
        nonlocal commas
        commas = _commas_between_points(data)
        return int(commas[-1]) if len(commas) else 0

    for block in blocks(source, bodies.PART_BYTES, cut, stops):
        data = block.data
        starts = commas[commas < len(data)]
        if data.startswith(b","):
            data = b"[" + data[1:]
        body = data if block.last else data + b"]"
        line_of = partial(_line_in_json, block)
        yield block.part(body, media.JSON, 1 + len(starts) if data.strip() else 0, line_of)


def _commas_between_points(data: bytes) -> Any:
    """`data` starts with the array's opening bracket, or with one of these commas."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    places = np.flatnonzero(np.frombuffer(data.translate(_IS_MARK), bool))
    marks = np.frombuffer(data, np.uint8)[places]
    outside = ~np.logical_xor.accumulate(marks == ord('"'))
    places, marks = places[outside], marks[outside]
    depth = np.cumsum(_STEP[marks]) + data.startswith(b",")
    between = (
        (marks[1:] == ord(",")) & (depth[1:] == 1) & (depth[:-1] == 1) & (_STEP[marks[:-1]] < 0)
    )
    return places[1:][between] if len(marks) and marks[0] != ord("{") else places[:0]


def _line_in_json(block: Block, row: int) -> int:
    data = block.data
    before = _commas_between_points(data)[row - 1] if row else len(data) - len(data.lstrip())
    rest = data[before + (not data[before:].startswith(b"{")) :]
    return block.line + count_lines(data[: len(data) - len(rest.lstrip())])


def of_csv(source: Source, stops: Collection[int]) -> Iterator[Part]:
    """The rows go as Arrow, read here by one dialect and one choice of type for each column."""
    head = _head(source)
    lines = head[: head.rfind(b"\n") + 1] if source.is_live and head.count(b"\n") > 1 else head
    if (found := dialect.sniff(lines.removeprefix(BOM), source.hints)) is None:
        return
    file, cut = CsvFile(found, source.hints), partial(whole_records, delimiter=found.delimiter)
    # A row takes two bytes a cell at least, so none of these sizes passes a request's limits.
    size = bodies.PART_BYTES * max(1, min(len(found.names), 2 + len(found.names) // 64, 8)) // 2
    rows = 0
    for block in blocks(source, size, cut, stops, head):
        cells = file.cells(block.data, block.line)
        file.learn(cells)
        try:
            table = file.table(cells, rows)
        except UnclearNumber:
            if not source.is_file or block.last:
                raise
            tell("Looking ahead for a number that shows the decimal mark.")
            with source.again() as twin:
                for later in blocks(twin, size, cut, ()):
                    if file.look_ahead(file.cells(later.data, later.line)):
                        break
            table = file.table(cells, rows)
        rows += table.num_rows
        yield block.part(arrow_ipc.write(table), media.ARROW, table.num_rows, cells.line_of)


def _head(source: Source) -> bytes:
    """The start of a CSV file. From a slow pipe: two lines at least, and more if they come soon."""
    size = dialect.HEAD_BYTES + 1
    head = more = source.read(size)
    until = time.monotonic() + _SAMPLE_SECONDS
    while source.is_live and more and len(head) < size and count_lines(head) < _SAMPLE_LINES:
        if count_lines(head) > 1 and not source.has_more(until):
            break
        head += (more := source.read(size - len(head)))
    return head
