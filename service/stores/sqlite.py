"""The store that needs no set-up: one SQLite file, written by one process."""

import asyncio
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    asynccontextmanager,
    closing,
    nullcontext,
    suppress,
)
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

import msgspec

from service.stores import base, sqlite_erasure, sqlite_log, sqlite_pins, sqlite_receipts
from service.stores.base import Append, Appended, Cursor, Listing, Receipt, Record, Ref, Snapshot
from service.stores.records.sqlite import SqliteRecords
from service.stores.sqlite_folder import FILE, Folder
from service.stores.sqlite_log import (
    append_to_logs,
    forget_receipts,
    replace_snapshot,
    stream_id,
    trim,
)
from service.stores.sqlite_thread import SqliteThread
from service.threads import LARGE_BYTES
from shoal import limits
from shoal.errors import StartupError, StoreUnavailable

T = TypeVar("T")

_STEP_BYTES = limits.MIB  # that can be written in a few milliseconds
_SELECT_ITEM = "SELECT value FROM items WHERE key = ? AND expires > ?"


class SqliteStore(base.Store):
    def __init__(self, folder: Path) -> None:
        self._folder = Folder(folder)
        self._thread = SqliteThread(self._folder.db)
        self._opened = time.time()
        self._large, self._scrubbing = asyncio.Lock(), asyncio.Lock()
        self.records = SqliteRecords(self._call)

    async def close(self) -> None:
        await self._thread.close()
        self._folder.close()

    async def _call(
        self,
        function: Callable[[Connection], T],
        *,
        writes: bool = True,
        if_full: Callable[[Connection], T] | None = None,
    ) -> T:
        try:
            return await self._thread.call(function, writes)
        except (sqlite3.Error, OSError) as error:
            if if_full and getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
                return await self._call(if_full)
            raise self._failed(f"SQLite says: {error}") from error

    async def _delete(self, function: Callable[[Connection], T]) -> T:
        """Make a call that deletes much, even if the disk has no room to overwrite it."""

        def hastily(db: Connection) -> T:
            with self._folder.without_overwriting():
                return function(db)

        return await self._call(function, if_full=hastily)

    def _turn(self, size: int) -> AbstractAsyncContextManager[None]:
        return self._heavy_turn(size) if size > _STEP_BYTES // 4 else nullcontext()

    @asynccontextmanager
    async def _heavy_turn(self, size: int) -> AsyncIterator[None]:
        """Large writes go one at a time, so a small one shares its commit with one at most."""
        async with self._large if size > LARGE_BYTES else nullcontext():
            yield
        self._checkpoint()

    def _checkpoint(self) -> asyncio.Future[None]:
        """Little and often, and after the answer: SQLite's own would hold up a commit for long."""
        return self._thread.call(lambda _: self._folder.checkpoint(), writes=False)

    async def _select(self, query: str, *values: object) -> list[Any]:
        return await self._call(lambda db: db.execute(query, values).fetchall(), writes=False)

    async def _select_in(self, ref: Ref, query: str, *values: object) -> list[Any]:
        """Run a query whose first parameter is the stream."""
        return await self._call(
            lambda db: db.execute(query, (stream_id(db, ref), *values)).fetchall(), writes=False
        )

    async def _change_in(self, ref: Ref, statement: str, *values: object) -> bool:
        """Run a statement whose first parameter is the stream; says whether a row changed."""
        return await self._call(
            lambda db: db.execute(statement, (stream_id(db, ref), *values)).rowcount > 0
        )

    async def _free_space(self) -> None:
        """In steps, so that other calls are served meanwhile. A failure costs only the space."""
        async with self._scrubbing:
            with suppress(sqlite3.Error):
                while await self._thread.call(lambda _: self._folder.shrink(), writes=False):
                    pass

    async def _require_room(self, size: int) -> None:
        try:
            if not self._folder.has_room(size):
                await self._free_space()
                if not self._folder.has_room(size):
                    raise self._failed(f"the data folder's disk is full. {base.MAKE_ROOM}")
        except OSError as error:
            raise self._failed(f"the data folder cannot be read: {error.strerror}") from error

    async def create(
        self, ref: Ref, definition: bytes, position: int = 0, seq: int = 0, by: str | None = None
    ) -> None:
        def create(db: Connection) -> None:
            stream = db.execute(
                "INSERT INTO streams (name, incarnation, created, position, seen) "
                "VALUES (?, ?, ?, ?, ?)",
                (*ref, time.time(), position, seq),
            ).lastrowid
            db.execute("INSERT INTO definitions VALUES (?, ?)", (stream, definition))
            if by:
                db.execute("INSERT INTO fleets VALUES (?, ?)", (stream, by))

        await self._require_room(len(definition))
        await self._call(create)

    async def publish(self, ref: Ref) -> bool:
        return await self._change_in(ref, "UPDATE OR IGNORE streams SET published = 1 WHERE id = ?")

    async def find(self, name: str) -> tuple[Ref, bytes] | None:
        rows = await self._select(
            "SELECT incarnation, data FROM streams JOIN definitions ON stream = id "
            "WHERE name = ? AND published",
            name,
        )
        return (Ref(name, rows[0][0]), rows[0][1]) if rows else None

    async def streams(
        self, prefix: str = "", after: str = "", limit: int = base.PAGE_STREAMS
    ) -> list[Listing]:
        bounds = max(prefix, after and f"{after} "), prefix + base.AFTER_NAMES
        ((found,),) = await self._select(sqlite_log.LISTING, *bounds, limit)
        return sorted(msgspec.json.decode(found, type=list[Listing]))

    async def count(self) -> int:
        return int((await self._select("SELECT count(*) FROM streams"))[0][0])

    async def drafts(self, before: float) -> list[Ref]:
        query = "SELECT name, incarnation FROM streams WHERE NOT published AND created < ?"
        rows = await self._select(query, max(before, self._opened))
        return [Ref(*row) for row in rows]

    async def drop(self, ref: Ref) -> None:
        await self._delete(
            lambda db: db.execute("DELETE FROM streams WHERE incarnation = ?", (ref.incarnation,))
        )
        await self._free_space()

    async def append(self, ref: Ref, append: Append) -> Appended:
        return base.raised_or_returned([*await self.append_all([(ref, append)])])

    async def append_all(
        self, appends: Sequence[tuple[Ref, Append]]
    ) -> Sequence[Appended | Exception]:
        size = sum(len(data) for _, append in appends for data in append.entries)
        try:
            if not all(append.frees for _, append in appends):
                await self._require_room(size)
            async with self._turn(size):
                return await self._call(lambda db: append_to_logs(db, appends))
        except StoreUnavailable as error:
            return [error] * len(appends)

    async def save_tallies(self, tallies: Sequence[tuple[Ref, base.Tally]]) -> None:
        rows = [(ref.incarnation, *tally) for ref, tally in tallies]
        await self._call(lambda db: sqlite_log.with_rows(db, sqlite_log.SAVE_TALLIES, rows))

    async def head(self, ref: Ref) -> Cursor:
        rows = await self._select_in(ref, "SELECT position, token FROM streams WHERE id = ?")
        return Cursor(*rows[0])

    async def read(self, ref: Ref, first: int, last: int) -> list[Record]:
        def read(db: Connection) -> list[Record]:
            records, size = [], 0
            query = (
                "SELECT position, token, previous, data FROM log "
                "WHERE stream = ? AND position BETWEEN ? AND ? ORDER BY position LIMIT ?"
            )
            with closing(
                db.execute(query, (stream_id(db, ref), first, last, base.READ_RECORDS))
            ) as rows:
                for row in rows:
                    records.append(Record(*row))
                    if (size := size + len(row[3])) >= base.READ_BYTES:
                        break
            return records

        return await self._call(read, writes=False)

    async def receipts(self, ref: Ref) -> AsyncIterator[list[Receipt]]:
        for query, after in ((sqlite_receipts.KEYS, -1), (sqlite_receipts.PRODUCERS, "")):
            while rows := await self._select_in(ref, query, after, base.RECEIPTS_AT_ONCE):
                after = rows[-1][0]
                yield [Receipt(*row[1:]) for row in rows]

    async def forget_receipts(self, ref: Ref) -> bool:
        return await self._call(lambda db: forget_receipts(db, ref))

    async def save_snapshot(self, ref: Ref, snapshot: Snapshot, needed_from: int) -> bool:
        if needed_from <= 1:
            await self._require_room(len(snapshot.data))
        async with self._turn(len(snapshot.data)):
            older = await self._delete(
                lambda db: replace_snapshot(db, stream_id(db, ref), snapshot)
            )
        more = older is not None and (before := min(older, needed_from)) > 1
        while more:  # in steps, so that other calls are served meanwhile
            more = await self._delete(lambda db: trim(db, stream_id(db, ref), before, _STEP_BYTES))
            if more:
                await self._checkpoint()
        return older is not None

    async def snapshot(self, ref: Ref, before: int | None = None) -> Snapshot | None:
        rows = await self._select_in(
            ref,
            "SELECT position, token, data FROM snapshots WHERE stream = ? AND position < ? "
            "ORDER BY position DESC LIMIT 1",
            math.inf if before is None else before,
        )
        return Snapshot(Cursor(*rows[0][:2]), rows[0][2]) if rows else None

    async def discard_snapshot(self, ref: Ref, position: int) -> None:
        await self._change_in(
            ref, "DELETE FROM snapshots WHERE stream = ? AND position = ?", position
        )

    async def stage_chunk(self, ref: Ref, draft: str, index: int, data: bytes) -> None:
        await self._require_room(len(data))
        await self._change_in(ref, "INSERT INTO pins VALUES (?, ?, ?, ?)", draft, index, data)

    async def pin(self, ref: Ref, name: str, header: bytes, draft: str, chunks: int) -> bool:
        return await self._call(
            lambda db: sqlite_pins.pin(db, stream_id(db, ref), name, header, draft, chunks)
        )

    async def unstage(self, ref: Ref, draft: str, before: float) -> None:
        if await self._change_in(ref, sqlite_pins.UNSTAGE, draft, before):
            await self._free_space()

    async def pins(self, ref: Ref) -> dict[str, bytes]:
        query = "SELECT name, data FROM pins WHERE stream = ? AND chunk = -1"
        return dict(await self._select_in(ref, query))

    async def pinned_chunk(self, ref: Ref, name: str, index: int) -> bytes | None:
        rows = await self._select_in(ref, sqlite_pins.CHUNK, name, index)
        return rows[0][0] if rows else None

    async def unpin(self, ref: Ref, name: str) -> bool:
        existed = await self._delete(
            lambda db: db.execute(sqlite_pins.UNPIN, (stream_id(db, ref), name)).rowcount > 0
        )
        await self._free_space()
        return existed

    async def rewrite(self, ref: Ref, entries: Sequence[base.Rewrite], behind: int) -> bool:
        return await self._call(
            lambda db: sqlite_erasure.rewrite(db, stream_id(db, ref), entries, behind)
        )

    async def rewrite_pin(
        self, ref: Ref, name: str, old: bytes, header: bytes, index: int, chunk: bytes
    ) -> bool:
        values = (name, old, header, index, chunk)
        return await self._call(
            lambda db: sqlite_erasure.rewrite_pin(db, stream_id(db, ref), *values)
        )

    async def erase_digests(self, ref: Ref, receipts: Sequence[Receipt]) -> None:
        await self._call(lambda db: sqlite_erasure.erase_digests(db, stream_id(db, ref), receipts))

    async def scrub(self, refs: Sequence[Ref]) -> None:
        async with self._scrubbing:
            steps = self._folder.scrub()
            try:
                while await self._call(lambda _: next(steps, False), writes=False):
                    pass
            finally:
                await self._call(lambda _: steps.close(), writes=False)

    async def schedule(self, ref: Ref, due: float | None, postpone: bool = False) -> None:
        if due is not None:
            values = (ref.incarnation, due, postpone)
            await self._call(lambda db: db.execute(sqlite_erasure.SCHEDULE, values))
        elif postpone:
            await self._call(lambda db: db.execute(sqlite_erasure.UNSCHEDULE, (ref.incarnation,)))

    async def due(self, now: float, most: int) -> list[Ref]:
        return [Ref(*row) for row in await self._select(sqlite_erasure.DUE, now, most)]

    async def put(
        self, key: str, value: bytes, seconds: float | None = None, *, if_absent: bool = False
    ) -> bool:
        def put(db: Connection) -> bool:
            now = time.time()
            db.execute("DELETE FROM items WHERE expires <= ?", (now,))
            statement = (
                f"INSERT OR {'IGNORE' if if_absent else 'REPLACE'} INTO items VALUES (?,?,?)"
            )
            return db.execute(statement, (key, now + (seconds or math.inf), value)).rowcount > 0

        await self._require_room(len(value))
        async with self._turn(len(value)):
            return await self._call(put)

    async def get(self, key: str) -> bytes | None:
        rows = await self._select(_SELECT_ITEM, key, time.time())
        return rows[0][0] if rows else None

    async def remove(self, key: str) -> None:
        await self._call(lambda db: db.execute("DELETE FROM items WHERE key = ?", (key,)))

    async def enrol(self, roster: str, member: str, seconds: float) -> None:
        key = f"roster:{roster}/{member}"
        await (self.put(key, b"", seconds) if seconds else self.remove(key))

    async def enrolled(self, roster: str) -> list[str]:
        first, after = f"roster:{roster}/", f"roster:{roster}0"  # 0 is the character after /
        query = "SELECT key FROM items WHERE key > ? AND key < ? AND expires > ? ORDER BY key"
        return [
            key[len(first) :] for (key,) in await self._select(query, first, after, time.time())
        ]


def peek(folder: Path, key: str) -> bytes | None:
    """Read a stored value while a server may be using the folder."""
    path = (folder / FILE).resolve()
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            row = db.execute(_SELECT_ITEM, (key, time.time())).fetchone()
    except sqlite3.Error as error:
        raise StartupError(f"Cannot read the data folder {folder}: {error}.") from error
    return row[0] if row else None
