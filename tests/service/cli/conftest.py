import re

import pytest
from typer.testing import CliRunner

from service.cli import app
from shoal.points import bodies


@pytest.fixture
def shoal(server, tmp_path, monkeypatch):
    """Runs a command in this process, against the shared server, and checks its exit code."""
    monkeypatch.setenv("SHOAL_URL", server.url)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("SHOAL_API_KEY", raising=False)

    def run(*arguments, code=0, **options):
        result = CliRunner().invoke(
            app, list(map(str, arguments)), catch_exceptions=False, **options
        )
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def http(server):
    with server.client() as client:
        yield client


@pytest.fixture
def name(request):
    """A stream's name that no other test uses."""
    return "cli-" + re.sub(r"\W", "-", request.node.name)[5:110]


@pytest.fixture
def stored(http, name):
    """The stream's points, without what the server adds."""

    def points(fields):
        rows = http.get(f"/v1/streams/{name}/points", params={"fields": fields}).json()["points"]
        return rows if "," in fields else [row[fields] for row in rows]

    return points


@pytest.fixture
def small_parts(monkeypatch):
    """Parts of a few dozen rows, so that a small file behaves as a huge one does."""
    monkeypatch.setattr(bodies, "PART_BYTES", 1000)
    monkeypatch.setattr("shoal.points.formats.dialect.HEAD_BYTES", 500)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
