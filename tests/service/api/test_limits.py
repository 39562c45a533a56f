"""Each stated limit is above what users bring, and past it the refusal is clear."""

import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from service.api.bodies import Load, Share
from service.stores.sqlite import SqliteStore
from shoal import limits
from shoal.errors import SlowClient
from tests.service.processes import wait_until
from tests.service.samples import Stream


def test_dimensions(client):
    assert Stream(client, "wide").post(np.ones((3, limits.DIMENSIONS)))["count"] == 3
    assert "8,192" in Stream(client).refuses([1] * (limits.DIMENSIONS + 1), 413)["detail"]


def test_body_size_as_sent_and_unzipped(client, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", limits.MIB)
    stream, body = Stream(client), b"[1" + b" " * (limits.MIB - 3) + b"]"
    stream.post(body)
    stream.post(gzip.compress(body))
    for large in (body + b" ", gzip.compress(body + b" ")):
        assert "1 MiB" in stream.refuses(large, 413)["detail"]
    undeclared = client.post(f"{stream.path}/points", content=iter([body, b" "]))
    assert undeclared.status_code == 413


def test_rows_and_values(client, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 100)
    monkeypatch.setattr(limits, "VALUES", 1000)
    stream = Stream(client)
    stream.refuses([[1]] * 101, 413)
    stream.refuses(np.ones((100, 11)), 413)
    stream.refuses([{f"k{i}": "a"} for i in range(100)], 413)
    stream.post(np.ones((100, 9)))


def test_text_length_and_nesting(client):
    stream = Stream(client)
    nested = json.loads("[" * limits.NESTING + '"a"' + "]" * limits.NESTING)
    stream.post({"v": 1, "text": "é" * limits.TEXT_LENGTH, "nested": nested})
    assert "100,000" in stream.refuses({"v": 1, "text": "a" * (limits.TEXT_LENGTH + 1)})["detail"]
    assert "nested more than 8" in stream.refuses({"v": 1, "nested": [nested]})["detail"]
    assert "256 characters" in stream.refuses({"v": 1, "n" * 257: "a"})["detail"]
    stream.refusal("POST", "/points", {"v": 1}, headers={"Idempotency-Key": "k" * 257})


def test_attributes(client):
    stream = Stream(client)
    stream.post({"v": 1} | {f"a{i}": "x" for i in range(limits.ATTRIBUTES)})
    assert stream.refuses({"v": 1, "a0": "x", "more": "x"})["field"] == "more"


def test_streams(client, monkeypatch):
    monkeypatch.setattr(limits, "STREAMS", 1)
    first, second = Stream(client, "first"), Stream(client, "second")
    first.post([1])
    assert second.refuses([1])["code"] == "limit_reached"
    first.call("DELETE", "")
    second.post([1])


def test_pinned_bytes(client, monkeypatch):
    monkeypatch.setattr(limits, "PINNED_BYTES", 12_000)
    stream = Stream(client)
    stream.post(np.ones((1000, 2)))
    assert stream.refusal("PUT", "/windows/all")["code"] == "limit_reached"
    stream.call("PUT", "/windows/half", {"last": 500})
    stream.refusal("PUT", "/windows/other-half", {"to": 500})


@pytest.mark.parametrize(("limit", "value"), [("REQUESTS_IN_FLIGHT", 2), ("BYTES_IN_FLIGHT", 7)])
def test_overload_is_refused_and_not_queued(client, monkeypatch, limit, value):
    stream, append, held = Stream(client), SqliteStore.append, [True]
    stream.post([1])

    async def slow_append(*arguments):
        while held:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        return await append(*arguments)

    monkeypatch.setattr(SqliteStore, "append", slow_append)
    monkeypatch.setattr(limits, limit, value)
    with ThreadPoolExecutor(3) as pool:
        sent = [pool.submit(stream.send, "POST", "/points", "[1]") for _ in range(3)]
        try:
            refused = wait_until(lambda: [call.result() for call in sent if call.done()])
            assert client.get("/healthz").is_success
        finally:
            held.clear()
    assert [(r.status_code, r.headers["retry-after"]) for r in refused] == [(429, "1")]
    assert stream.post([1])["seq"] == 3


@pytest.mark.anyio
async def test_a_body_that_stops_coming_gives_up_its_share(monkeypatch):
    monkeypatch.setattr(limits, "BODY_IDLE_SECONDS", 0.02)
    load, parts = Load(), asyncio.Queue()
    parts.put_nowait({"type": "http.request", "body": b"[1,", "more_body": True})
    watch = asyncio.create_task(load.end_stalled())
    with pytest.raises(SlowClient), Share(load) as share:
        await share.read(parts.get, {}, limit=100)
    watch.cancel()
    assert (load.requests, load.bytes, load.waiting) == (0, 0, {})


def test_a_reader_that_stalls_is_cut_off_and_gives_up_its_room(client, monkeypatch, caplog):
    monkeypatch.setattr(limits, "READ_BYTES", 1000)
    monkeypatch.setattr(limits, "READ_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(limits, "BODY_IDLE_SECONDS", 1)
    stream, stalled = Stream(client), asyncio.Event()
    stream.post([1, 2])
    scope = {"type": "http", "method": "GET", "path": f"{stream.path}/backup", "headers": []}
    scope |= {"query_string": b"", "state": client.app_state}
    messages = asyncio.Queue()
    messages.put_nowait({"type": "http.request"})

    async def send(message):
        if message["type"] == "http.response.body":
            stalled.set()
            await asyncio.sleep(60)

    reader = client.portal.start_task_soon(client.app, scope, messages.get, send)
    client.portal.call(stalled.wait)
    assert stream.refusal("GET", "/points", status=429)["code"] == "overloaded"
    stream.post([1, 2])
    reader.result(30)
    assert (len(stream.rows()), "Traceback" in caplog.text) == (2, False)
