"""The SQLite transactions that change a stream's log: an append, and a snapshot with its trim."""

import time
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

from service.stores import base
from service.stores.base import Append, Appended, Cursor, Receipt, Ref, Snapshot
from shoal import limits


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
        _issue(db, stream, issued, seen, append.receipts)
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
            issued + len(append.receipts),
            stream,
        ),
    )
    return Appended(Cursor(position, previous), seen)


def _issue(db: Connection, stream: int, issued: int, seen: int, new: Sequence[Receipt]) -> None:
    """Store receipts unless a key is in use, and forget the oldest ones that are past a limit."""
    used = db.execute(
        "SELECT key, digest, seq, points FROM receipts "
        f"WHERE stream = ? AND key IN ({','.join('?' * len(new))})",
        (stream, *(receipt.key for receipt in new)),
    ).fetchall()
    if used:
        raise base.Duplicates([Receipt(*row) for row in used])
    now = time.time()
    expires = now + limits.IDEMPOTENCY_SECONDS
    db.executemany(
        "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (stream, n, r.key, r.digest, seen + r.seq, r.points, expires)
            for n, r in enumerate(new, issued)
        ],
    )
    db.execute(
        "DELETE FROM receipts WHERE stream = :stream AND n < ("
        "SELECT min(n) FROM receipts WHERE stream = :stream AND n >= :oldest AND expires > :now)",
        {"stream": stream, "oldest": issued + len(new) - limits.IDEMPOTENCY_KEYS, "now": now},
    )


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
