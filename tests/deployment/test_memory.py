"""A real server's memory stays bounded, and one stream's work does not hold up another's."""

import io
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from service import memory
from shoal import limits
from tests.service.processes import RedisServer, ShoalServer, wait_until
from tests.service.samples import Stream

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ShoalServer(tmp_path_factory.mktemp("memory")) as server:
        yield server


def megabytes(server):
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


def upload(stream, points, **headers):
    np.save(file := io.BytesIO(), points)
    headers["Content-Type"] = "application/x-npy"
    return stream.send("POST", "/points?labels=false", file.getvalue(), headers=headers)


def meanwhile(calls, probe):
    """Run the calls together. Returns their results, and those of probing until they end."""
    with ThreadPoolExecutor(len(calls)) as pool:
        running, probed = [pool.submit(call) for call in calls], []
        while not all(call.done() for call in running):
            probed.append(probe())
            time.sleep(0.01)
    return [call.result() for call in running], probed


def seconds(call):
    began = time.monotonic()
    call()
    return time.monotonic() - began


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_batches_that_are_not_stored_are_freed(tmp_path, store):
    points = np.ones((1000, 1000))  # 8 MB
    with RedisServer(tmp_path / "redis") as redis:
        settings = {"redis_url": redis.url} if store == "redis" else {}
        with ShoalServer(tmp_path, **settings) as server, server.client() as client:
            stream, key = Stream(client), {"Idempotency-Key": "k"}
            upload(stream, points, **key)

            def growth(points, status, **headers):
                sizes = []
                for _ in range(25):
                    assert upload(stream, points, **headers).status_code == status
                    sizes.append(megabytes(server))
                return min(sizes[-5:]) - min(sizes[:5])

            assert growth(points, 200, **key) < 80
            assert growth(np.vstack([points, np.full(1000, np.inf)]), 422) < 80
            if store == "redis":
                redis.call("CONFIG", "SET", "maxmemory", 1)
                assert growth(points, 503) < 80
                redis.kill()
                assert growth(points, 503) < 80


def test_readers_of_a_wide_stream_take_turns_and_hold_up_nobody(server):
    with server.client() as client:
        wide, other = Stream(client, "wide"), Stream(client, "other")
        assert upload(wide, RNG.normal(size=(400, limits.DIMENSIONS))).is_success
        other.post([1, 2])
        before = megabytes(server)
        reads = [lambda: len(wide.get("/outliers", limit=1)["outliers"])] * 40
        counts, sizes = meanwhile(reads, lambda: other.rows() and megabytes(server))
        assert counts == [1] * 40
        assert max(sizes) - before < limits.READ_BYTES / 1e6

        began = time.monotonic()
        (answer,), waits = meanwhile(
            [lambda: wide.send("GET", "/micro-clusters")], lambda: seconds(other.get)
        )
        assert max(waits) < (time.monotonic() - began) / 3
        rows = answer.json()["micro_clusters"]
        assert sum(row["weight"] for row in rows) == pytest.approx(400, rel=0.01)
        assert {len(row["cf2"]) for row in rows} == {limits.DIMENSIONS}


def test_large_uploads_let_small_ones_through(server):
    body = json.dumps(RNG.normal(size=(10_000, 48)).tolist())
    with server.client() as client:
        (other := Stream(client, "single")).post([1, 2])
        uploads = [lambda n=n: Stream(client, f"large{n}").post(body) for n in range(8)]
        began = time.monotonic()
        _, waits = meanwhile(uploads, lambda: seconds(lambda: other.post([[1, 2], [3, 4]])))
        assert max(waits) < (time.monotonic() - began) / 3


def test_seeding_a_large_k_is_off_the_event_loop(server):
    with server.client() as client:
        stream = Stream(client, "k", kmeans={"k": 1000})
        stream.post(RNG.random((1999, 64)), labels=False)
        began = time.monotonic()  # the next point brings the first seeding
        _, waits = meanwhile(
            [lambda: stream.post(RNG.random(64))], lambda: seconds(lambda: client.get("/healthz"))
        )
        assert max(waits) < (time.monotonic() - began) / 2


def test_models_that_no_store_could_take_are_refused_up_front(server):
    large, point = {"denstream": {"max_micro_clusters": 5000}}, np.ones(limits.DIMENSIONS)
    with server.client() as client:
        names = {"features": [f"f{n}" for n in range(limits.DIMENSIONS)]}
        declared = Stream(client, "declared").refusal("PUT", "", large | names)
        found = (stream := Stream(client, "found", **large)).refuses(point)
        stream.call("PATCH", "", {"denstream": {"max_micro_clusters": 1000}})
        stream.post(point)
        for problem in (declared, found, stream.refusal("PATCH", "", large)):
            assert problem["code"] == "limit_reached"
            assert "denstream.max_micro_clusters" in problem["detail"]


def test_unloading_a_stream_writes_no_snapshot_of_it(tmp_path):
    def metric(name):
        lines = client.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    with ShoalServer(tmp_path, cache_megabytes=1) as server, server.client() as client:
        streams = [Stream(client, f"s{n}") for n in range(3)]
        for stream in streams:
            upload(stream, RNG.normal(size=(300, 4096)))  # enough for a snapshot
        wait_until(lambda: metric("shoal_snapshots_total") == 3)
        for stream in streams:
            time.sleep(1.2)
            assert stream.post(RNG.normal(size=4096))["seq"] == 300
        time.sleep(1.2)
        assert (metric("shoal_streams_loaded"), metric("shoal_snapshots_total")) == (1, 3)
        assert [stream.get()["seen"] for stream in streams] == [301] * 3


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/", {"memory.max": 5000}),
        ("0::/pod/shoal", {"pod/shoal/memory.max": "max", "pod/memory.max": 5000}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 5000}),
    ],
)
def test_a_container_has_the_memory_of_its_limit(tmp_path, group, files):
    assert memory.total_bytes(tmp_path) == psutil.virtual_memory().total
    files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (files | {"proc/self/cgroup": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert memory.total_bytes(tmp_path) == 5000


def test_pins_and_snapshots_reach_redis_in_small_calls(tmp_path):
    every_call = ("--slowlog-log-slower-than", "0", "--slowlog-max-len", "10000")
    with (
        RedisServer(tmp_path / "redis", *every_call) as redis,
        ShoalServer(tmp_path, redis_url=redis.url) as server,
        server.client() as client,
    ):
        stream = Stream(client)
        for _ in range(5):
            assert upload(stream, RNG.normal(size=(100, 4096))).is_success
        assert stream.call("PUT", "/windows/all")["bytes"] > 16e6
        before = stream.get("/clusters", model="kmeans")
        server.stop()
        server.start()
        assert stream.get("/clusters", model="kmeans") == before
        assert stream.rows(window="all", start=499)[0]["seq"] == 499
        with redis.client() as direct:
            calls = [call["command"] for call in direct.slowlog_get(10_000)]
        sizes = [sum(map(int, re.findall(rb"(\d+) more bytes", call))) for call in calls]
        assert 3e6 < max(sizes) < 5e6
