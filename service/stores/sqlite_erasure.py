"""The SQLite transactions that take erased points out of what is stored."""

from collections.abc import Sequence
from sqlite3 import Connection

from service.stores import sqlite_pins
from service.stores.base import ERASED, Receipt, Rewrite

SCHEDULE = (
    "INSERT INTO chores SELECT id, ?2 FROM streams WHERE incarnation = ?1 "
    "ON CONFLICT DO UPDATE SET due = ?2 WHERE ?3 OR ?2 < due"
)
UNSCHEDULE = "DELETE FROM chores WHERE stream IN (SELECT id FROM streams WHERE incarnation = ?)"
DUE = (
    "SELECT name, incarnation FROM chores JOIN streams ON stream = id "
    "WHERE due <= ? ORDER BY due LIMIT ?"
)


def rewrite(db: Connection, stream: int, entries: Sequence[Rewrite], behind: int) -> bool:
    query = "SELECT coalesce(min(position), 0) FROM snapshots WHERE stream = ?"
    if db.execute(query, (stream,)).fetchone()[0] < behind:
        return False
    query = "SELECT 1 FROM log WHERE stream = ? AND position = ? AND substr(data, 1, ?) != ?"
    for position, starts, _ in entries:
        if db.execute(query, (stream, position, len(starts), starts)).fetchone():
            return False
    db.executemany(
        "UPDATE log SET data = ? WHERE stream = ? AND position = ?",
        [(entry.data, stream, entry.position) for entry in entries],
    )
    return True


def rewrite_pin(
    db: Connection, stream: int, name: str, old: bytes, header: bytes, index: int, chunk: bytes
) -> bool:
    statement = "UPDATE pins SET data = ? WHERE stream = ? AND name = ? AND chunk = -1 AND data = ?"
    if not db.execute(statement, (header, stream, name, old)).rowcount:
        return False
    db.execute(sqlite_pins.REWRITE, (stream, name, index, chunk))
    return True


def erase_digests(db: Connection, stream: int, receipts: Sequence[Receipt]) -> None:
    for table in ("receipts", "producers"):
        db.executemany(
            f"UPDATE {table} SET digest = ? WHERE stream = ? AND key = ? AND seq = ?",
            [(ERASED, stream, receipt.key, receipt.seq) for receipt in receipts],
        )
