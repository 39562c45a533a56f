"""Stored data that cannot be read costs nothing, or is a clear error for that stream alone."""

import sqlite3
from contextlib import closing

import pytest
import redis

from service.streams.log import index as log_index
from stream_algos.serialization import pack, unpack
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.samples import Stream, blobs

POINTS = blobs([(0, 0), (9, 9), (0, 9)], 100)[0]


class SqliteVandal:
    """Rewrites the newest snapshots or log entries of stream "s". None removes one."""

    def __init__(self, config):
        self.path = config.data_dir / "shoal.db"

    def change(self, table, rewrite, newest):
        with closing(sqlite3.connect(self.path)) as db, db:
            query = f"SELECT rowid, data FROM {table} WHERE stream = 1 ORDER BY rowid DESC"
            for row, data in db.execute(query).fetchall()[newest]:
                if (data := rewrite(data)) is None:
                    db.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))
                else:
                    db.execute(f"UPDATE {table} SET data = ? WHERE rowid = ?", (data, row))


class RedisVandal:
    def __init__(self, config):
        self.url = config.redis_url.get_secret_value()

    def change(self, table, rewrite, newest):
        with redis.Redis.from_url(self.url) as client:
            prefix = f"shoal:{{s}}:{client.get('shoal:{s}:current').decode()}"
            if table == "log":
                key, log = f"{prefix}:log", client.xrange(f"{prefix}:log")
                for _, values in log[::-1][newest]:
                    values[b"data"] = rewrite(values[b"data"])
                client.delete(key)
                for position, values in log:
                    if values[b"data"] is not None:
                        client.xadd(key, values, position)
                return
            key, fields = f"{prefix}:meta", [b"definition"]
            if table == "snapshots":
                key = f"{prefix}:snapshots"
                fields = sorted(client.hkeys(key), key=lambda field: -int(field.split()[0]))
            for field in fields[newest]:
                client.hset(key, field, rewrite(client.hget(key, field)))


NEWEST, THIRD, ALL = slice(1), slice(2, 3), slice(None)


def flipped(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


def of_format_99(data):
    meta, arrays = unpack(data)
    return pack(meta | {"format": 99}, arrays)


@pytest.fixture
def vandal(config):
    return (RedisVandal if config.redis_url else SqliteVandal)(config)


@pytest.fixture
def client(config, monkeypatch):
    monkeypatch.setattr(log_index, "SEGMENT_ENTRIES", 2)
    with serving(config) as client:
        yield client


def filled(client, kept=20):
    """A stream with two snapshots and a tail, out of memory, and all that it said before."""
    stream = Stream(client, retention={"points": kept})
    for start in range(0, 300, 20):
        stream.post(POINTS[start : start + 20])
        if start in (100, 200):
            inside.snapshot(client)
    portrait = inside.portrait(stream)
    inside.forget(client)
    return stream, portrait


@pytest.mark.parametrize("damage", [flipped, lambda data: data[:100], lambda _: b""])
def test_a_damaged_snapshot_falls_back_to_the_one_before(client, vandal, damage):
    stream, portrait = filled(client)
    vandal.change("snapshots", damage, NEWEST)
    assert inside.portrait(stream) == portrait
    # The damaged one is not counted as one of the two that are kept.
    inside.snapshot(client)
    inside.forget(client)
    vandal.change("snapshots", damage, NEWEST)
    assert inside.portrait(stream) == portrait


def test_a_whole_log_needs_no_snapshot(client, vandal):
    stream, portrait = filled(client, kept=1000)
    vandal.change("snapshots", flipped, ALL)
    assert inside.portrait(stream) == portrait


@pytest.mark.parametrize(
    ("table", "rewrite", "which", "code", "cause"),
    [
        ("snapshots", flipped, ALL, "damaged_stream", "lacks entry 1"),
        ("snapshots", of_format_99, NEWEST, "unknown_format", "format 99"),
        ("definitions", of_format_99, ALL, "unknown_format", "format 99"),
        ("definitions", flipped, ALL, "damaged_stream", "checksum"),
        ("log", lambda _: None, THIRD, "damaged_stream", "lacks entry"),
        ("log", lambda _: None, NEWEST, "damaged_stream", "lacks entry"),
        ("log", lambda data: data + b"\0", THIRD, "damaged_stream", "checksum"),
        ("log", lambda data: bytes([99]) + data[1:], THIRD, "unknown_format", "format 99"),
    ],
)
def test_what_cannot_be_read_is_an_error_for_its_stream_alone(
    client, vandal, table, rewrite, which, code, cause
):
    stream, _ = filled(client)
    vandal.change(table, rewrite, which)
    for call in (("GET", "/clusters"), ("POST", "/points", [1, 2]), ("PUT", "")):
        problem = stream.refusal(*call, status=500)
        assert (problem["code"], "'s'" in problem["detail"]) == (code, True)
        assert cause in problem["detail"]
    assert Stream(client, "other").post([1, 2])["seq"] == 0
    assert client.get("/readyz").is_success
    assert client.get("/v1/streams").json()["streams"][1] == {"name": "s", "seen": 300}
    stream.call("DELETE", "")
    assert stream.post([1, 2])["seq"] == 0


def test_a_gap_behind_the_snapshots_spoils_only_the_windows_that_cross_it(client, vandal):
    stream, portrait = filled(client, kept=1000)
    vandal.change("log", lambda _: None, slice(-2, -1))
    assert stream.refusal("GET", "/points", status=500)["code"] == "damaged_stream"
    assert stream.rows(last=20) == portrait["/points"]["points"][-20:]
    assert stream.get("/clusters") == portrait["/clusters"]
