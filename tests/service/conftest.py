import fakeredis
import pytest

from service.stores.redis import RedisStore
from service.stores.redis_connect import connect
from service.stores.sqlite import SqliteStore
from tests.service.processes import RedisServer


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


@pytest.fixture(params=["sqlite", "fakeredis", "redis"])
async def store(request, tmp_path):
    match request.param:
        case "sqlite":
            store = SqliteStore(tmp_path / "data")
        case "fakeredis":
            store = RedisStore(fakeredis.FakeAsyncRedis(server=fakeredis.FakeServer()))
        case "redis":
            store = await connect(request.getfixturevalue("redis_url"), allow_data_loss=False)
    yield store
    await store.close()
