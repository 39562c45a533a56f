"""The SQLite transactions that change streams' logs: appends, and snapshots and trims.

Each step of a statement gives up the GIL, and may wait long to get it back. So the appends of
many streams share their statements, and rows come back as one JSON value.
"""

from collections.abc import Sequence
from itertools import chain
from sqlite3 import Connection
from typing import Any

import msgspec

from service.stores import base
from service.stores.base import Append, Appended, Cursor, Ref, Snapshot
from service.stores.sqlite_receipts import forget_keys, forget_producers, issue

_ROWS_AT_ONCE = 128
_SHARED_BYTES = 1 << 14  # a larger entry goes alone, since a statement keeps a copy of its values
_HEAD = "id, position, token, seen, fields, receipts"
_HEADS = (
    f"SELECT json_group_object(incarnation, json_array({_HEAD})) FROM streams "
    "WHERE incarnation IN (SELECT value FROM json_each(?))"
)
_MOVE_HEADS = (  # every row exists, so this is an update of many rows that any SQLite can do
    f"INSERT INTO streams ({_HEAD}, incarnation, name, created) "
    "SELECT *, '', '', 0 FROM (VALUES {}) WHERE true ON CONFLICT (id) DO UPDATE "
    "SET (position, token, seen, fields, receipts) = "
    "(excluded.position, excluded.token, excluded.seen, excluded.fields, excluded.receipts)"
)
_ROW_BYTES = 512  # that a row counts as in a trim, besides its data
_END_OF_STEP = (
    "SELECT position FROM (SELECT position, sum(length(data) + ?3) OVER "
    "(ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS passed "
    "FROM log WHERE stream = ?1 AND position < ?2) WHERE passed >= ?4 LIMIT 1"
)
SAVE_TALLIES = (
    "INSERT INTO tallies SELECT id, column2, column3, column4 FROM (VALUES {}) CROSS JOIN streams "
    "WHERE incarnation = column1 ON CONFLICT (stream) DO UPDATE SET (position, events, incidents) "
    "= (excluded.position, excluded.events, excluded.incidents) WHERE excluded.position > position"
)
LISTING = (
    "SELECT json_group_array(json_array(name, incarnation, seen, head, field, json_array("
    "coalesce(position, 0), coalesce(events, 0), coalesce(incidents, 0)))) "
    "FROM (SELECT id, name, incarnation, seen, position AS head FROM streams "
    "WHERE published AND name >= ? AND name < ? ORDER BY name LIMIT ?) "
    "LEFT JOIN fleets ON fleets.stream = id LEFT JOIN tallies ON tallies.stream = id"
)


def with_rows(db: Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Run a statement that has `VALUES {}`, with many rows in that place at a time."""
    start = 0
    while left := len(rows) - start:
        count = min(_ROWS_AT_ONCE, 1 << (left.bit_length() - 1))  # few texts, so all stay prepared
        marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * count)
        db.execute(statement.format(marks), [*chain.from_iterable(rows[start : start + count])])
        start += count


def _row(db: Connection, ref: Ref) -> Any:
    query = f"SELECT {_HEAD} FROM streams WHERE incarnation = ?"
    if (row := db.execute(query, (ref.incarnation,)).fetchone()) is None:
        raise base.StreamGone
    return row


def stream_id(db: Connection, ref: Ref) -> int:
    return int(_row(db, ref)[0])


def append_to_logs(
    db: Connection, appends: Sequence[tuple[Ref, Append]]
) -> list[Appended | Exception]:
    """The streams all differ. One that refuses its append is left as it was."""
    wanted = msgspec.json.encode([ref.incarnation for ref, _ in appends]).decode()
    heads = msgspec.json.decode(db.execute(_HEADS, (wanted,)).fetchone()[0])
    outcomes: list[Appended | Exception] = []
    small, large, moved = list[Any](), list[Any](), []
    for ref, (token, entries, points, expected, defines, receipts, _) in appends:
        try:
            if ref.incarnation not in heads:
                raise base.StreamGone
            stream, position, previous, seen, fields, issued = heads[ref.incarnation]
            if expected and fields != ("" if defines else expected):
                raise base.FieldsDiffer
            if receipts:
                issued = issue(db, stream, issued, seen, receipts)
        except (base.StreamGone, base.FieldsDiffer, base.Duplicates) as refusal:
            outcomes.append(refusal.with_traceback(None))
            continue
        outcomes.append(Appended(Cursor(position, previous), seen))
        for data in entries:
            records = small if len(data) <= _SHARED_BYTES else large
            records.append((stream, position := position + 1, token, previous, data))
            previous = token
        moved.append((stream, position, previous, seen + points, expected or fields, issued))
    with_rows(db, "INSERT INTO log VALUES {}", small)
    if large:
        db.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?)", large)
    with_rows(db, _MOVE_HEADS, moved)
    return outcomes


def forget_receipts(db: Connection, ref: Ref) -> bool:
    (stream, *_, issued), most = _row(db, ref), base.RECEIPTS_AT_ONCE
    return most in (forget_keys(db, stream, issued, most), forget_producers(db, stream, most))


def replace_snapshot(db: Connection, stream: int, snapshot: Snapshot) -> int | None:
    """Returns the position of the other snapshot that is kept, or None if this one is refused."""
    (older,) = db.execute(
        "SELECT coalesce(max(position), 0) FROM snapshots WHERE stream = ?", (stream,)
    ).fetchone()
    logged = db.execute(
        "SELECT 1 FROM log WHERE stream = ? AND position = ? AND token = ?",
        (stream, *snapshot.cursor),
    ).fetchone()
    if not logged or snapshot.cursor.position <= older:
        return None
    db.execute("DELETE FROM snapshots WHERE stream = ? AND position < ?", (stream, older))
    db.execute(
        "INSERT INTO snapshots VALUES (?, ?, ?, ?)", (stream, *snapshot.cursor, snapshot.data)
    )
    return int(older)


def trim(db: Connection, stream: int, before: int, most_bytes: int) -> bool:
    """Delete about that many bytes of the oldest entries. Says whether there are more."""
    found = db.execute(_END_OF_STEP, (stream, before, _ROW_BYTES, most_bytes)).fetchone()
    end = found[0] if found else before
    db.execute("DELETE FROM log WHERE stream = ? AND position < ?", (stream, end))
    return bool(found)
