import re

import numpy as np
import pandas as pd
import pytest

import shoal
from shoal.points import bodies
from tests.service.processes import ShoalServer


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with ShoalServer(tmp_path_factory.mktemp("library"), job_workers=1) as server:
        yield server


@pytest.fixture
def client(server):
    with shoal.Client(server.url) as client:
        yield client


@pytest.fixture
def stream(client, request):
    """A stream that does not exist yet, and that no other test uses."""
    return client.stream(re.sub(r"\W", "-", request.node.name)[:120])


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(bodies, "PART_BYTES", 2000)


@pytest.fixture
def customers():
    """Three groups in columns of unlike spread, a row a minute, beside columns of other roles."""
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=600)
    return pd.DataFrame(
        {
            "id": np.arange(600),
            "time": pd.date_range("2024-03-01", periods=600, freq="min", tz="Europe/Paris"),
            "age": rng.normal(np.array([25, 45, 70])[label], 2),
            "income": rng.normal(np.array([30e3, 90e3, 40e3])[label], 3e3),
            "town": pd.Categorical(rng.choice(["Leeds", "York"], 600)),
            "shop_id": rng.integers(10**6, size=600),
            "label": label,
        }
    )
