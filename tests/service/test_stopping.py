"""Nothing waits for ever: not a server that stops, and not a request behind a failed snapshot."""

import asyncio
from contextlib import suppress

import pytest

from service.config import Config
from service.stores.sqlite import SqliteStore
from service.streams.registry import Streams
from service.streams.replica import Replica
from service.streams.write.admission import Submission
from shoal.errors import StoreUnavailable
from shoal.points.decoding import OnePoint
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.samples import Stream


def test_background_work_that_loses_a_cancel_ends_before_the_store_closes(tmp_path, monkeypatch):
    steps, close = [], SqliteStore.close

    async def stubborn(_):
        for _ in range(2):
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(10)
        steps.append("ended")

    monkeypatch.setattr(Streams, "run_housekeeping", stubborn)
    monkeypatch.setattr(SqliteStore, "close", lambda store: steps.append("closed") or close(store))
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        client.get("/healthz")
    assert steps == ["ended", "closed"]


def test_a_closed_store_refuses_calls(tmp_path):
    async def late():
        await (store := SqliteStore(tmp_path)).close()
        await asyncio.wait_for(store.count(), 10)

    with pytest.raises(StoreUnavailable, match="closed"):
        asyncio.run(late())


def test_a_request_that_comes_during_a_failing_snapshot_is_answered(client, monkeypatch):
    Stream(client, "s").post([1])
    stream, later = inside.services(client).streams.at_hand("s"), asyncio.Queue()

    async def fail(_):
        monkeypatch.undo()
        later.put_nowait(stream.submit(Submission(OnePoint([3]))))
        raise MemoryError

    async def write():
        monkeypatch.setattr(Replica, "snapshot_due", lambda _: True)
        monkeypatch.setattr(Replica, "save_snapshot", fail)
        await stream.submit(Submission(OnePoint([2])))
        return await asyncio.wait_for(await later.get(), 10)

    assert client.portal.call(write).seq == 2
