"""What is particular to the SQLite store."""

import asyncio
import sqlite3
import threading

import pytest

from service.stores.base import Append, Cursor, Receipt, Ref, Snapshot
from service.stores.sqlite import SqliteStore
from tests.faults.traces import raw_folder

pytestmark = pytest.mark.anyio

REF = Ref("s", "one")


@pytest.fixture
async def store(tmp_path):
    store = SqliteStore(tmp_path)
    await store.create(REF, b"")
    yield store
    await store.close()


async def test_a_write_that_fails_halfway_changes_nothing_and_fails_no_other(store):
    go = threading.Event()
    held = store._thread.call(lambda _: go.wait(), writes=False)  # so that the rest share a commit
    halfway = Append("b", [b"2"], 2**70, receipts=[Receipt("k", "digest", 0, 1)])
    appends = [Append("a", [b"1"], 1), halfway, Append("c", [b"3"], 1)]
    outcomes = asyncio.gather(*(store.append(REF, a) for a in appends), return_exceptions=True)
    await asyncio.sleep(0)
    go.set()
    await held
    first, failure, last = await outcomes
    assert (first.seq, type(failure), last.seq) == (0, OverflowError, 1)
    assert [record.data for record in await store.read(REF, 1, 9)] == [b"1", b"3"]
    assert [page async for page in store.receipts(REF)] == []


async def test_a_long_trim_lets_other_calls_in(store):
    await store.append(REF, Append("a", [bytes(300_000)] * 20))
    await store.save_snapshot(REF, Snapshot(Cursor(19, "a"), b""), 1)
    saving = asyncio.create_task(store.save_snapshot(REF, Snapshot(Cursor(20, "a"), b""), 18))
    firsts = set()
    while not saving.done():
        firsts.add((await store.read(REF, 1, 20))[0].position)
    assert firsts - {1, 18}
    assert [record.position for record in await store.read(REF, 1, 20)] == [18, 19, 20]


async def test_dropping_a_stream_gives_its_space_back(store, tmp_path):
    await store.append(REF, Append("a", [bytes(1 << 20)] * 8))
    await store.drop(REF)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 200_000


async def test_the_drafts_of_an_earlier_process_are_abandoned(tmp_path):
    for expected in ([], [Ref("s", "0")]):
        store = SqliteStore(tmp_path)
        await store.create(Ref("s", str(len(expected))), b"")
        assert await store.drafts(before=0) == expected
        await store.close()


async def test_commits_are_synced_and_only_the_owner_can_read_them(store, tmp_path):
    assert await store._select("SELECT * FROM pragma_journal_mode, pragma_synchronous") == [
        ("wal", 2)
    ]
    assert {file.stat().st_mode & 0o077 for file in tmp_path.glob("shoal.db*")} == {0}


async def test_what_a_full_disk_left_unwritten_is_scrubbed_later(store, tmp_path):
    await store.append(REF, Append("a", [b"secret" * 10_000]))
    full = sqlite3.OperationalError("database or disk is full")
    full.sqlite_errorcode = sqlite3.SQLITE_FULL

    def delete(db):
        if db.execute("PRAGMA secure_delete").fetchone() == (1,):
            raise full
        db.execute("DELETE FROM log")

    await store._delete(delete)
    await store._select("PRAGMA wal_checkpoint(TRUNCATE)")
    assert b"secret" in raw_folder(tmp_path)
    await store.scrub([REF])
    assert b"secret" not in raw_folder(tmp_path)
