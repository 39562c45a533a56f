import pytest

from service.config import Config
from tests.service.conftest import anyio_backend, redis_server, redis_url

__all__ = ["anyio_backend", "redis_server", "redis_url"]


@pytest.fixture(params=["sqlite", "redis"])
def config(request, tmp_path):
    """An empty store of each kind."""
    url = request.getfixturevalue("redis_url") if request.param == "redis" else None
    return Config(data_dir=tmp_path / "data", redis_url=url, job_workers=0)
