"""The SQLite transactions that change a stream's log: an append, and a snapshot with its trim."""

from sqlite3 import Connection
from typing import Any

from service.stores import base
from service.stores.base import Append, Appended, Cursor, Ref, Snapshot
from service.stores.sqlite_receipts import forget_keys, forget_producers, issue


def _row(db: Connection, ref: Ref) -> Any:
    row = db.execute(
        "SELECT id, position, token, seen, fields, receipts FROM streams WHERE incarnation = ?",
        (ref.incarnation,),
    ).fetchone()
    if row is None:
        raise base.StreamGone
    return row


def stream_id(db: Connection, ref: Ref) -> int:
    return int(_row(db, ref)[0])


def append_to_log(db: Connection, ref: Ref, append: Append) -> Appended:
    stream, position, previous, seen, fields, issued = _row(db, ref)
    if append.fields and fields != ("" if append.defines else append.fields):
        raise base.FieldsDiffer
    if append.receipts:
        issued = issue(db, stream, issued, seen, append.receipts)
    db.executemany(
        "INSERT INTO log VALUES (?, ?, ?, ?, ?)",
        [
            (stream, position + 1 + i, append.token, append.token if i else previous, data)
            for i, data in enumerate(append.entries)
        ],
    )
    db.execute(
        "UPDATE streams SET position = ?, token = ?, seen = ?, fields = ?, receipts = ? "
        "WHERE id = ?",
        (
            position + len(append.entries),
            append.token,
            seen + append.points,
            append.fields or fields,
            issued,
            stream,
        ),
    )
    return Appended(Cursor(position, previous), seen)


def forget_receipts(db: Connection, ref: Ref) -> bool:
    (stream, *_, issued), most = _row(db, ref), base.RECEIPTS_AT_ONCE
    return most in (forget_keys(db, stream, issued, most), forget_producers(db, stream, most))


def replace_snapshot(db: Connection, stream: int, snapshot: Snapshot, needed_from: int) -> bool:
    (older,) = db.execute(
        "SELECT coalesce(max(position), 0) FROM snapshots WHERE stream = ?", (stream,)
    ).fetchone()
    logged = db.execute(
        "SELECT 1 FROM log WHERE stream = ? AND position = ? AND token = ?",
        (stream, *snapshot.cursor),
    ).fetchone()
    if not logged or snapshot.cursor.position <= older:
        return False
    db.execute("DELETE FROM snapshots WHERE stream = ? AND position < ?", (stream, older))
    db.execute(
        "DELETE FROM log WHERE stream = ? AND position < ?", (stream, min(older, needed_from))
    )
    db.execute(
        "INSERT INTO snapshots VALUES (?, ?, ?, ?)", (stream, *snapshot.cursor, snapshot.data)
    )
    return True
