"""The SQLite statements that issue, list and forget receipts."""

import time
from collections.abc import Sequence
from sqlite3 import Connection

from service.stores import base
from service.stores.base import Receipt
from shoal import limits

# Each gives a page of receipts after a place, with each one's place first. -1 and "" start them.
KEYS = (
    "SELECT n, key, digest, seq, points FROM receipts WHERE stream = ? AND n > ? ORDER BY n LIMIT ?"
)
PRODUCERS = (
    "SELECT key, key, digest, seq, points, sequence FROM producers "
    "WHERE stream = ? AND key > ? ORDER BY key LIMIT ?"
)


def issue(db: Connection, stream: int, issued: int, seen: int, new: Sequence[Receipt]) -> int:
    """Store receipts unless one has come before. Returns how many keys the stream has now had."""
    keys, marks = [r for r in new if r.sequence < 0], [r for r in new if r.sequence >= 0]
    used = _stored(db, stream, "key, digest, seq, points FROM receipts", keys)
    last = _stored(db, stream, "key, digest, seq, points, sequence FROM producers", marks)
    used |= {r.key: old for r in marks if (old := last.get(r.key)) and old.sequence >= r.sequence}
    if used:
        raise base.Duplicates(list(used.values()))
    now = time.time()
    if keys:
        expires = now + limits.IDEMPOTENCY_SECONDS
        db.executemany(
            "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (stream, n, r.key, r.digest, seen + r.seq, r.points, expires)
                for n, r in enumerate(keys, issued)
            ],
        )
        forget_keys(db, stream, issued + len(keys), 2 * len(keys))
    if marks:
        db.executemany(
            "INSERT OR REPLACE INTO producers VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(stream, r.key, r.digest, seen + r.seq, r.points, r.sequence, now) for r in marks],
        )
        if len(last) < len(marks):
            forget_producers(db, stream, 2 * len(marks))
    return issued + len(keys)


def forget_keys(db: Connection, stream: int, issued: int, most: int) -> int:
    now = time.time()
    return db.execute(
        "DELETE FROM receipts WHERE stream = :stream "
        "AND n < :most + (SELECT min(n) FROM receipts WHERE stream = :stream) "
        "AND expires < CASE WHEN n < :oldest THEN :early ELSE :now END",
        {
            "stream": stream,
            "most": most,
            "oldest": issued - limits.IDEMPOTENCY_KEYS,
            "early": now + limits.IDEMPOTENCY_SECONDS - limits.RETRY_SECONDS,
            "now": now,
        },
    ).rowcount


def forget_producers(db: Connection, stream: int, most: int) -> int:
    return db.execute(
        "DELETE FROM producers WHERE stream = :stream AND used < :idle AND key IN (SELECT key "
        "FROM producers WHERE stream = :stream ORDER BY used DESC LIMIT :most OFFSET :kept)",
        {
            "stream": stream,
            "idle": time.time() - limits.RETRY_SECONDS,
            "most": most,
            "kept": limits.PRODUCERS,
        },
    ).rowcount


def _stored(db: Connection, stream: int, what: str, like: list[Receipt]) -> dict[str, Receipt]:
    if not like:
        return {}
    query = f"SELECT {what} WHERE stream = ? AND key IN ({','.join('?' * len(like))})"
    return {row[0]: Receipt(*row) for row in db.execute(query, (stream, *(r.key for r in like)))}
