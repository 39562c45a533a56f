import pytest


@pytest.fixture(scope="module")
def http(server):
    """A client of the shared server, which runs jobs."""
    with server.client() as client:
        yield client
