"""`--workers`: several processes on one port."""

import re

import psutil
import pytest

from tests.service.processes import RedisServer, ShoalServer, wait_until
from tests.service.samples import Stream

PASSWORD, KEY = "redis-hush", "api-hush"


def metric(client, name):
    return float(re.search(rf"^{name} (.*)$", client.get("/metrics").text, re.M)[1])


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # a killed server leaves its metrics behind
    with (
        RedisServer(tmp_path, password=PASSWORD) as redis,
        ShoalServer(tmp_path, "--workers", "2", redis_url=redis.url, api_key=KEY) as server,
    ):
        wait_until(lambda: server.log.read_text().count("Shoal is at") == 2, seconds=200)
        children = psutil.Process(server.process.pid).children()
        workers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        yield redis, server, workers
        for worker in filter(running, workers):
            worker.kill()


def test_workers_share_streams_and_metrics_keep_secrets_and_end_with_their_supervisor(site):
    redis, server, workers = site
    with server.client(headers={"Authorization": f"Bearer {KEY}", "Connection": "close"}) as client:
        stream = Stream(client)
        for turn in range(4):
            workers[turn % 2].suspend()  # so that the other one answers
            assert stream.post([[turn, 0], [turn, 1]])["seq"] == 2 * turn
            workers[turn % 2].resume()
        assert metric(client, "shoal_points_total") == 8
        wait_until(lambda: metric(client, "shoal_streams_loaded") == 2)

        workers[0].kill()
        wait_until(lambda: not running(workers[0]))
        wait_until(lambda: metric(client, "shoal_streams_loaded") == 1)
        assert (metric(client, "shoal_points_total"), stream.get()["seen"]) == (8, 8)

        redis.kill()
        said = stream.refusal("POST", "/points", [1, 2], status=503)["detail"]
    workers[:] = psutil.Process(server.process.pid).children()
    server.kill()
    wait_until(lambda: not any(map(running, workers)), seconds=100)
    assert "The store failed" in server.log.read_text()
    assert "hush" not in said + server.log.read_text()
