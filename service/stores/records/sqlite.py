"""The small records, in SQLite."""

from collections.abc import Awaitable, Callable
from sqlite3 import Connection
from typing import Protocol, TypeVar

from service.stores.base import Ref
from service.stores.records.base import Records
from service.stores.sqlite_log import stream_id

T = TypeVar("T")

_ONE = "FROM records WHERE kind = ? AND name = ?"


class _Call(Protocol):
    def __call__(
        self, function: Callable[[Connection], T], *, writes: bool = True
    ) -> Awaitable[T]: ...


class SqliteRecords(Records):
    shared = False

    def __init__(self, call: _Call) -> None:
        self._call = call

    async def put(self, table: str, name: str, value: bytes) -> bool:
        def put(db: Connection) -> bool:
            new = db.execute(f"SELECT 1 {_ONE}", (table, name)).fetchone() is None
            db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (table, name, value))
            return new

        return await self._call(put)

    async def get(self, table: str, name: str) -> bytes | None:
        row = await self._call(
            lambda db: db.execute(f"SELECT value {_ONE}", (table, name)).fetchone(), writes=False
        )
        return row[0] if row else None

    async def all(self, table: str) -> dict[str, bytes]:
        query = "SELECT name, value FROM records WHERE kind = ?"
        return await self._call(lambda db: dict(db.execute(query, (table,))), writes=False)

    async def count(self, table: str) -> int:
        query = "SELECT count(*) FROM records WHERE kind = ?"
        row = await self._call(lambda db: db.execute(query, (table,)).fetchone(), writes=False)
        return int(row[0])

    async def remove(self, table: str, name: str) -> None:
        await self._call(lambda db: db.execute(f"DELETE {_ONE}", (table, name)).rowcount)

    async def swap_delivery(self, ref: Ref, old: bytes, new: bytes) -> bytes:
        def swap(db: Connection) -> bytes:
            stream = stream_id(db, ref)
            row = db.execute("SELECT data FROM deliveries WHERE stream = ?", (stream,)).fetchone()
            if (found := row[0] if row else b"") != old:
                return found
            db.execute("INSERT OR REPLACE INTO deliveries VALUES (?, ?)", (stream, new))
            return new

        return await self._call(swap)
