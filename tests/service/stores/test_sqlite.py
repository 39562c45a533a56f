"""What is particular to the SQLite store."""

import asyncio
import threading

import pytest

from service.stores.base import Append, Receipt, Ref
from service.stores.sqlite import SqliteStore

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
