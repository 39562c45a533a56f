from contextlib import ExitStack

import pytest

from service.config import Config
from tests.service.conftest import serving


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def replicas(request, tmp_path):
    """Two clients of one empty store: of two replicas, or of SQLite's one server."""
    url = None if request.param == "sqlite" else request.getfixturevalue(f"{request.param}_url")
    config = Config(data_dir=tmp_path / "data", redis_url=url, job_workers=0)
    with ExitStack() as stack:
        first = stack.enter_context(serving(config))
        yield first, stack.enter_context(serving(config)) if url else first
