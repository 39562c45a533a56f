from contextlib import contextmanager

import fakeredis
import pytest
from fastapi.testclient import TestClient

from service.api.app import create_app
from service.config import Config
from service.stores.opening import open_store
from service.stores.redis.connect import connect
from service.stores.redis.store import RedisStore
from service.stores.sqlite import SqliteStore
from tests.service.processes import RedisCluster, RedisServer, ShoalServer


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    """The URL of a real, empty Redis."""
    with redis_server.client() as client:
        client.flushall()
    return redis_server.url


@contextmanager
def serving(config, opener=open_store):
    """A client of the application in this process."""
    with TestClient(create_app(config, opener), base_url="http://localhost") as client:
        yield client


@pytest.fixture
def client(tmp_path):
    """A client of an empty application on SQLite, which runs no jobs."""
    with serving(Config(data_dir=tmp_path / "data", job_workers=0)) as client:
        yield client


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    with ShoalServer(tmp_path_factory.mktemp("server"), job_workers=1) as server:
        yield server


@pytest.fixture(scope="module")
def server(running_server):
    """A real `shoal serve` that runs jobs. A module's tests share it, and find it empty."""
    with running_server.client() as client:
        for stream in client.get("/v1/streams").json()["streams"]:
            client.delete(f"/v1/streams/{stream['name']}")
    return running_server


@pytest.fixture(scope="session")
def redis_cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster_url(redis_cluster):
    """The URL of a real, empty Redis Cluster."""
    for node in redis_cluster.nodes:
        node.call("FLUSHALL")
    return redis_cluster.url


@pytest.fixture(params=["sqlite", "fakeredis", "redis", "cluster"])
async def store(request, tmp_path):
    match request.param:
        case "sqlite":
            store = SqliteStore(tmp_path / "data")
        case "fakeredis":
            store = RedisStore(fakeredis.FakeAsyncRedis(server=fakeredis.FakeServer()))
        case "redis" | "cluster":
            url = request.getfixturevalue(f"{request.param}_url")
            store = await connect(url, allow_data_loss=False)
    yield store
    await store.close()
