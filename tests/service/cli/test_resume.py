"""No row counts twice, wherever a send is cut off."""

import json
import subprocess
import sys

import httpx2
import pytest

from tests.service.cli.test_send import numbers
from tests.service.processes import wait_until
from tests.shoal.formats.files import WRITERS

pytestmark = pytest.mark.usefixtures("small_parts")

IDS = list(range(300))


@pytest.fixture
def failing(monkeypatch):
    """Makes chosen POSTs fail, before or after the server has stored them."""
    send, plan, posts = httpx2.HTTPTransport.handle_request, {}, []

    def handle(transport, request):
        if not {"idempotency-key", "shoal-producer"} & set(request.headers):
            return send(transport, request)
        posts.append(request)
        is_stored, failure = plan.get(len(posts), (True, None))
        if is_stored:
            response = send(transport, request)
            if failure is None:
                return response
            response.close()
        if isinstance(failure, int):
            return httpx2.Response(failure)
        raise failure

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle)
    return plan


def forget_key(tmp_path):
    """Make the part in flight two days old, with a key that the server does not know."""
    (path,) = (tmp_path / "state").rglob("*.json")
    journal = json.loads(path.read_text())
    journal["in_flight"] |= {"key": "forgotten", "since": journal["in_flight"]["since"] - 172_800}
    path.write_text(json.dumps(journal))


def test_failures_are_retried_with_the_same_key(shoal, name, write, stored, failing):
    failing |= {1: (True, 503), 3: (False, 429), 5: (True, httpx2.ReadTimeout("timed out"))}
    assert "Trying again" in shoal("send", name, write("a.csv", numbers(300))).stderr
    assert stored("id") == IDS


def test_patience_ends(shoal, name, write, failing):
    failing[2] = (False, 503)
    error = shoal("send", name, write("a.csv", numbers(300)), "--retry-for", 0, code=3).stderr
    assert "--resume goes on" in error


@pytest.mark.parametrize("is_expired", [False, True])
@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("kind", ["csv", "json", "ndjson", "parquet"])
def test_resume(shoal, name, write, stored, failing, tmp_path, kind, is_stored, is_expired):
    file = write(f"a.{kind}", WRITERS[kind][1]([{"id": i, "v": i + 0.5} for i in IDS]))
    failing[2] = (is_stored, KeyboardInterrupt())
    shoal("send", name, file, code=130)
    if is_expired:
        forget_key(tmp_path)
    for _ in range(2):
        shoal("send", name, file, "--resume")
        assert stored("id") == IDS


@pytest.mark.parametrize("is_expired", [False, True])
@pytest.mark.parametrize("is_stored", [False, True])
def test_resume_beside_another_writer(
    shoal, name, write, stored, http, failing, tmp_path, is_stored, is_expired
):
    file = write("a.csv", numbers(300))
    failing[2] = (is_stored, KeyboardInterrupt())
    shoal("send", name, file, code=130)
    http.post(f"/v1/streams/{name}/points", json=[{"id": -1, "v": -1}] * 200)
    options = []
    if is_expired:
        forget_key(tmp_path)
        if not is_stored:
            assert "--last-part" in shoal("send", name, file, "--resume", code=1).stderr
            options = ["--last-part", "lost"]
    shoal("send", name, file, "--resume", *options)
    assert [i for i in stored("id") if i >= 0] == IDS


def test_resume_takes_a_file_that_has_grown_but_not_one_that_has_changed(
    shoal, name, write, stored
):
    shoal("send", name, write("a.csv", numbers(200)))
    shoal("send", name, write("a.csv", numbers(300)), "--resume")
    file = write("a.csv", numbers(400).replace("\n5,", "\n6,"))
    assert "has changed" in shoal("send", name, file, "--resume", code=1).stderr
    assert stored("id") == IDS


def test_resume_starts_again_if_the_stream_was_deleted(shoal, name, write, stored):
    file = write("a.csv", numbers(300))
    shoal("send", name, file)
    shoal("delete", name, "--yes")
    shoal("send", name, file, "--resume")
    assert stored("id") == IDS


def test_resume_after_the_sender_is_killed(shoal, name, write, http, stored):
    file = write("a.csv", numbers(6000))
    script = "from shoal.points import bodies; bodies.PART_BYTES = 1000\n"
    script += "from shoal.points.formats import dialect; dialect.HEAD_BYTES = 500\n"
    script += "from service.cli import app; app()"
    command = [sys.executable, "-c", script, "send", name, file]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sender:
        wait_until(lambda: http.get(f"/v1/streams/{name}").json().get("seen", 0) > 200)
        sender.kill()
    assert "sent before" in shoal("send", name, file, "--resume").stdout
    assert stored("id") == list(range(6000))
