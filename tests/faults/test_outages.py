"""A store that is down or full gives 503, loses nothing, and is used again once it is back."""

import resource
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from service.config import Config
from service.stores import base, sqlite_folder
from service.streams import replica
from service.streams.write.pacing import RefreshBudget
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.processes import RedisServer, ShoalServer, wait_until
from tests.service.samples import Stream, blobs

POINTS = blobs([(0, 0), (9, 9)], 100)[0]
MEGABYTE = [{"v": 1, "text": "a" * 100_000}] * 10


@pytest.fixture(autouse=True)
def _only_reads_refresh(monkeypatch):
    monkeypatch.setattr(RefreshBudget, "allows", lambda _: False)
    monkeypatch.setattr(base, "_FAILURE_SECONDS", 0.1)


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


def assert_unavailable(stream, points=(1, 2)):
    response = stream.send("POST", "/points", points)
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert stream.client.get("/readyz").status_code == 503
    assert stream.client.get("/healthz").status_code == 200
    return response.json()["detail"]


def assert_resumes(stream, seq, point=(1, 2)):
    wait_until(lambda: stream.client.get("/readyz").is_success)
    assert stream.post(point)["seq"] == seq


def test_redis_down(redis):
    with serving(Config(redis_url=redis.url, job_workers=0)) as client:
        stream = Stream(client)
        stream.post(POINTS)
        before = inside.portrait(stream)
        redis.kill()
        assert_unavailable(stream)
        for path in (f"{stream.path}/clusters", "/v1/streams"):
            assert client.get(path).status_code == 503
        redis.start()
        assert inside.portrait(stream) == before
        assert_resumes(stream, 200)


def test_redis_hung(redis, monkeypatch):
    monkeypatch.setattr("service.stores.redis.calls.CONNECTIONS", 1)
    monkeypatch.setattr("service.stores.redis.calls.TIMEOUT_SECONDS", 0.01)
    with (
        serving(Config(redis_url=redis.url, job_workers=0)) as client,
        ThreadPoolExecutor() as pool,
    ):
        redis.process.send_signal(signal.SIGSTOP)
        posts = [pool.submit(Stream(client, name).send, "POST", "/points", [1]) for name in "ab"]
        assert next(as_completed(posts)).result().status_code == 503  # it does not queue for ever
        redis.process.send_signal(signal.SIGCONT)
        wait(posts)
        monkeypatch.setattr("service.stores.redis.calls.TIMEOUT_SECONDS", 10)
        assert_resumes(Stream(client), 0)


def test_redis_out_of_memory(redis):
    with serving(Config(redis_url=redis.url, job_workers=0)) as client:
        stream = Stream(client)
        stream.post(POINTS)
        stream.post([5, 5])
        redis.call("CONFIG", "SET", "maxmemory", 1)
        assert "maxmemory" in assert_unavailable(stream)
        assert_unavailable(Stream(client, "new"))
        answer = stream.get("/clusters")
        assert (answer["stale"], answer["seen"], len(answer["clusters"]) > 0) == (True, 201, True)
        redis.call("CONFIG", "SET", "maxmemory", 0)
        assert_resumes(stream, 201)
        assert not stream.get("/clusters")["stale"]


def test_a_file_that_cannot_grow(tmp_path):
    with ShoalServer(tmp_path) as server, server.client() as client:
        stream, pid = Stream(client), server.process.pid
        stream.post(POINTS)
        size = (tmp_path / "data" / "shoal.db-wal").stat().st_size
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, before[1]))
        assert "SQLite" in assert_unavailable(stream)
        assert len(stream.rows()) == 200
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
        assert_resumes(stream, 200)


@pytest.fixture(params=["sqlite", "redis"])
def small_store(request, tmp_path, monkeypatch):
    """A store with room for a few megabytes, and a context in which it has none at all."""
    monkeypatch.setattr(replica, "SNAPSHOT_BYTES", 1_000_000)
    if request.param == "redis":
        redis = request.getfixturevalue("redis")
        config = Config(redis_url=redis.url, job_workers=0)
        resize = partial(redis.call, "CONFIG", "SET", "maxmemory")
    else:
        config = Config(data_dir=tmp_path / "data", job_workers=0)

        def resize(total):
            def disk_usage(folder):
                used = sum(file.stat().st_size for file in folder.iterdir())
                return total, used, total - used

            monkeypatch.setattr(sqlite_folder, "shutil", SimpleNamespace(disk_usage=disk_usage))

    @contextmanager
    def brimming():
        resize(1)
        yield
        resize(16_000_000)

    resize(16_000_000)
    return config, brimming


@pytest.mark.parametrize("remedy", ["delete", "trim"])
def test_an_operator_can_make_room_in_a_full_store(small_store, remedy):
    config, brimming = small_store
    with serving(config) as client:
        hog, other = Stream(client, "hog"), Stream(client, "other")
        other.post(POINTS)
        answers = (hog.send("POST", "/points", MEGABYTE) for _ in range(20))
        refusal = next(answer for answer in answers if not answer.is_success)
        assert "lower a retention" in refusal.json()["detail"]
        with brimming():
            assert_unavailable(other)
            if remedy == "delete":
                hog.call("DELETE", "")
            else:
                hog.call("PATCH", "", {"retention": {"points": 1}})
                inside.tidy(client)
        assert_resumes(other, 200)
        for _ in range(3):
            Stream(client, "next").post(MEGABYTE)
