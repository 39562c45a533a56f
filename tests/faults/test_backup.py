"""A backup moves a stream whole, or not at all."""

import asyncio

import pytest

from service.config import Config
from service.stores import base
from service.streams import backup, fleet_backup
from service.streams.log import index as log_index
from service.streams.reach import EVERYTHING
from shoal import limits
from shoal.errors import SlowClient
from tests.faults import history, inside
from tests.service.conftest import serving
from tests.service.samples import Stream


@pytest.fixture(autouse=True)
def _short_segments(monkeypatch):
    monkeypatch.setattr(log_index, "SEGMENT_ENTRIES", 2)


def file_of(stream):
    response = stream.send("GET", "/backup")
    assert response.status_code == 200
    return response.content


def restore(client, file, name="s"):
    response = client.post("/v1/restore", content=file, params={"name": name})
    assert response.status_code == 201, response.text
    inside.forget(client)
    return Stream(client, name)


def test_from_sqlite_to_redis_and_back(tmp_path, redis_url):
    with (
        serving(Config(data_dir=tmp_path, job_workers=0)) as on_sqlite,
        serving(Config(redis_url=redis_url, job_workers=0)) as on_redis,
    ):
        original = history.live(on_sqlite, midway=lambda: inside.snapshot(on_sqlite))
        moved = restore(on_redis, file_of(original))
        back = restore(on_sqlite, file_of(moved), "back")
        streams = (original, moved, back)
        assert inside.portrait(original) == inside.portrait(moved) == inside.portrait(back)
        for stream in streams:
            history.check(stream)
        assert inside.portrait(original) == inside.portrait(moved) == inside.portrait(back)


@pytest.mark.parametrize("points", [None, {"colour": "red"}, [1, 2]], ids=str)
def test_streams_with_little_in_them(config, points):
    with serving(config) as client:
        original = Stream(client, "original", half_life=10)
        if points:
            original.post(points)
        copy = restore(client, file_of(original))
        assert copy.get() | {"name": "original"} == original.get()
        assert copy.rows() == original.rows()
        assert copy.post(points or [1])["seq"] == bool(points)


def test_a_restore_never_replaces_a_stream(config):
    with serving(config) as client:
        file = file_of(stream := Stream(client, half_life=10))
        stream.post([1])
        assert client.post("/v1/restore", content=file).json()["code"] == "stream_exists"
        assert stream.get()["seen"] == 1


def test_a_restore_that_is_cut_off_leaves_nothing(config, monkeypatch):
    with serving(config) as client:
        file = file_of(stream := history.live(client))
        stream.call("DELETE", "")
        services = inside.services(client)
        for size in [*range(0, len(file), len(file) // 20), len(file) - 9, len(file) - 1]:
            problem = client.post("/v1/restore", content=file[:size]).json()
            assert (problem["status"], "ends too soon" in problem["detail"]) == (422, True)

        async def stalling():
            yield file[:-9]
            await asyncio.sleep(60)

        monkeypatch.setattr(limits, "BODY_IDLE_SECONDS", 0.05)
        with pytest.raises(SlowClient):
            client.portal.call(fleet_backup.restore, services.streams, stalling(), None, EVERYTHING)
        assert client.portal.call(services.store.count) == 0
        if config.redis_url:
            assert client.portal.call(services.store._client.dbsize) == 0


def test_a_trim_does_not_cut_off_a_backup_that_has_begun(config):
    with serving(config) as client:
        stream = history.live(client, midway=lambda: inside.snapshot(client))
        inside.snapshot(client)
        before = inside.portrait(stream)
        live = client.portal.call(inside.services(client).streams.get, "s")
        parts = backup.write_backup(live, EVERYTHING)
        first = client.portal.call(anext, parts)
        for seq in (200, 240, 280):
            history.post(stream, seq)
        inside.snapshot(client)

        async def rest():
            return b"".join([part async for part in parts])

        assert inside.portrait(restore(client, first + client.portal.call(rest), "copy")) == before


def test_too_many_restores_at_once_are_refused(config, monkeypatch):
    monkeypatch.setattr(limits, "RESTORES", 1)
    with serving(config) as client:
        file, statuses = file_of(Stream(client, half_life=10)), []

        async def slowly():
            yield file[:20]
            statuses.append((await asyncio.to_thread(client.post, "/v1/restore")).status_code)
            yield file[20:]

        client.portal.call(
            fleet_backup.restore, inside.services(client).streams, slowly(), "first", EVERYTHING
        )
        assert statuses == [429]
        restore(client, file, "second")


@pytest.mark.parametrize(
    ("file", "cause"),
    [(b"x,y\n1,2\n3,4\n5,6\n7,8\n", "not a Shoal backup"), (b"SHOAL BACKUP 2\n", "a later Shoal")],
)
def test_other_files_are_refused(tmp_path, file, cause):
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        assert cause in client.post("/v1/restore", content=file).json()["detail"]


@pytest.mark.parametrize(
    "retention", [{"points": 1}, {"points": 10}, {"points": 13}, {"bytes": 400}, {"bytes": 1}]
)
def test_points_that_retention_has_dropped_are_not_in_a_backup(config, monkeypatch, retention):
    monkeypatch.setattr(log_index, "SEGMENT_ENTRIES", 5)
    with serving(config) as client:
        stream = Stream(client, "original", retention=retention)
        for first in range(0, 40, 10):
            stream.post([{"x": n, "id": f"<{n}>", "time": n} for n in range(first, first + 10)])
        file, first = file_of(stream), stream.get()["stored"]["from"]
        assert first > 20
        assert [n for n in range(40) if b"<%d>" % n in file] == list(range(first, 40))
        copy = restore(client, file_of(restore(client, file, "between")))
        copy.refusal("GET", f"/points?since={first - 1}", status=410)
        if "points" in retention:  # a restore's own entries count against bytes
            assert inside.portrait(copy) == inside.portrait(stream)
            assert len(copy.rows(since=first)) == 40 - first
        assert copy.rows(last=10) == stream.rows(last=10)
        assert copy.post({"x": 1, "time": 40})["seq"] == 40


def test_every_key_and_producer_comes_through(config, monkeypatch):
    monkeypatch.setattr(limits, "IDEMPOTENCY_KEYS", 2)
    monkeypatch.setattr(base, "RECEIPTS_AT_ONCE", 3)
    marks = [{"Idempotency-Key": f"{n}"} for n in range(8)]
    marks += [{"Shoal-Producer": f"{n}", "Shoal-Sequence": "7"} for n in range(8)]
    with serving(config) as client:
        stream = Stream(client, "original")
        for mark in marks:
            stream.call("POST", "/points", [1], headers=mark)
        copy = restore(client, file_of(stream))
        for seq, mark in enumerate(marks):
            answer = copy.call("POST", "/points", [1], headers=mark)
            assert answer == {"seq": seq, "count": 1, "duplicate": True}


def test_no_backup_is_written_that_a_restore_would_refuse(config, monkeypatch):
    with serving(config) as client:
        (stream := Stream(client)).post([1])
        monkeypatch.setattr(backup, "_FRAME_BYTES", limits.MIB + 100)
        assert stream.refusal("GET", "/backup")["code"] == "limit_reached"
