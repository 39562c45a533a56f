"""A set-up that cannot keep the promises is refused with its remedy, and secrets stay secret."""

import asyncio
import os
import socket
import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest
from pydantic import ValidationError

from service.config import Config
from service.stores.opening import open_store, stored_key
from service.stores.redis.connect import ACL, connect
from shoal.errors import StartupError
from tests.faults import history
from tests.service.conftest import serving
from tests.service.processes import RedisCluster, RedisServer, ShoalServer, wait_until
from tests.service.samples import Stream, run_job

PASSWORD = "4242hush"


def refusal(**settings):
    with pytest.raises(StartupError) as caught:
        asyncio.run(open_store(Config(**settings)))
    return caught.value.detail


def test_a_redis_that_can_lose_points_is_refused_unless_allowed(tmp_path):
    lossy = ("--appendonly", "no", "--maxmemory-policy", "allkeys-lru")
    with RedisServer(tmp_path, *lossy) as redis:
        detail = refusal(redis_url=redis.url)
        for remedy in ("appendonly yes", "maxmemory-policy noeviction", "--allow-data-loss"):
            assert remedy in detail
        with serving(Config(redis_url=redis.url, allow_data_loss=True, job_workers=0)) as client:
            (stream := Stream(client)).post([1, 2])
            redis.call("DEL", *redis.call("KEYS", "*:meta"))  # as an eviction would
            assert stream.post([1, 2])["seq"] == 0


@pytest.mark.anyio
async def test_a_redis_that_syncs_each_second_gets_a_warning(tmp_path, caplog):
    with RedisServer(tmp_path, "--appendfsync", "everysec") as redis:
        await (await connect(redis.url, allow_data_loss=False)).close()
    assert "appendfsync always" in caplog.text


@pytest.mark.anyio
async def test_a_redis_that_blocks_config_is_accepted(tmp_path):
    with RedisServer(tmp_path, "--rename-command", "CONFIG", "") as redis:
        store = await connect(redis.url, allow_data_loss=False)
        await store.check()
        await store.close()


@pytest.mark.anyio
async def test_a_redis_that_is_loading_is_waited_for(tmp_path, caplog):
    caplog.set_level("INFO", "shoal")
    with RedisServer(tmp_path, "--key-load-delay", "20") as redis:
        redis.stop()
        with next(tmp_path.glob("appendonlydir/*.incr.aof")).open("ab") as file:
            file.write(b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n" * 300_000)
        redis.start(until=lambda client: client.info()["loading"])
        connecting = asyncio.create_task(connect(redis.url, allow_data_loss=False))
        await asyncio.to_thread(wait_until, lambda: connecting.done() or "Waiting" in caplog.text)
        redis.call("CONFIG", "SET", "key-load-delay", 0)
        store = await connecting
        await store.check()
        await store.close()


def test_a_second_process_on_one_folder_is_refused(tmp_path):
    second = ShoalServer(tmp_path)
    with serving(Config(data_dir=tmp_path / "data", job_workers=0)) as client:
        result = subprocess.run(second.command, env=second.env, capture_output=True, text=True)
        assert Stream(client).post([1])["seq"] == 0
    assert result.returncode == 1
    assert "Another Shoal process" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_folder_that_cannot_be_used_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shoal.db")) as db:
        db.execute("PRAGMA user_version = 2")
    assert "has format 2" in refusal(data_dir=tmp_path)
    (tmp_path / "shoal.db").write_text("x,y\n" * 100)
    assert "not a database" in refusal(data_dir=tmp_path)
    assert "Cannot use the data folder" in refusal(data_dir=tmp_path / "shoal.db")


@pytest.mark.parametrize(
    "url",
    [
        "redis://:{password}@127.0.0.1:{closed}",
        "redis://:wrong{password}@127.0.0.1:{port}",
        "redis://:{password}@127.0.0.1:{port}?{password}=1",
        "redis://127.0.0.1:{closed}/{password}@127.0.0.1:{port}",
        "redis://:{password}#x@127.0.0.1:{port}",
        "{password}@127.0.0.1:{port}",
    ],
)
def test_the_redis_password_stays_out_of_refusals(tmp_path, url):
    with RedisServer(tmp_path, password=PASSWORD) as redis, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = {"port": redis.port, "closed": closed.getsockname()[1]}
        detail = refusal(redis_url=url.format(password=PASSWORD, **ports))
    assert "Redis" in detail
    assert PASSWORD not in detail


def test_secrets_stay_out_of_a_printed_configuration():
    assert PASSWORD not in repr(Config(redis_url=f"redis://:{PASSWORD}@host", api_key=PASSWORD))
    with pytest.raises(ValidationError) as caught:
        Config(port=PASSWORD)
    assert PASSWORD not in str(caught.value)


def test_replicas_share_the_generated_key(redis_url, caplog):
    caplog.set_level("INFO", "shoal")
    config = Config(host="0.0.0.0", redis_url=redis_url, job_workers=0)  # no socket is opened
    assert asyncio.run(stored_key(config)) is None
    with serving(config) as one, serving(config) as other:
        key = asyncio.run(stored_key(config))
        for client in (one, other):
            assert client.get("/v1/streams").status_code == 401
            assert client.get("/v1/streams", headers={"Authorization": f"Bearer {key}"}).is_success
    assert "shoal key" in caplog.text
    assert key not in caplog.text


def test_a_kubernetes_service_link_is_not_a_port(monkeypatch):
    monkeypatch.setenv("SHOAL_PORT", "tcp://127.0.0.1:80")
    assert Config().port == 8000


def test_a_server_of_the_lowest_priority_runs_jobs(tmp_path):
    server = ShoalServer(tmp_path, job_workers=1)
    server.command = ["nice", "-n", "19", *server.command]
    with server, server.client() as client:
        result = run_job(client, "/v1", "kmeans", {"k": 2}, points=[0, 1, 10, 11])
        (worker,) = psutil.Process(server.process.pid).children()
        assert os.getsid(worker.pid) == os.getsid(0), "or Linux ignores its priority"
        assert os.getpgid(worker.pid) != os.getpgid(0), "or Ctrl-C reaches it"
    assert len(set(result["labels"])) == 2


@pytest.mark.parametrize("clustered", [False, True])
def test_a_restricted_redis_user(tmp_path, clustered):
    with RedisCluster(tmp_path) if clustered else RedisServer(tmp_path) as redis:
        for node in redis.nodes if clustered else [redis]:
            for user, rules in (("documented", ACL), ("blind", ACL.removesuffix(" +info"))):
                node.call("ACL", "SETUSER", user, "on", f">{PASSWORD}", *rules.split())
        documented, blind = (
            redis.url.replace("//", f"//{user}:{PASSWORD}@") for user in ("documented", "blind")
        )
        assert ACL in refusal(redis_url=blind)
        for url, lossy in ((documented, False), (blind, True)):
            with serving(Config(redis_url=url, allow_data_loss=lossy, job_workers=0)) as client:
                history.check(stream := history.live(client))
                assert stream.send("GET", "/backup").is_success
                assert client.get("/readyz").is_success
                stream.call("DELETE", "")
