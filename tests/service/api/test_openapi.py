"""The OpenAPI file is current, and the server keeps to it."""

import json
import subprocess
import sys
from pathlib import Path

from service.api.app import create_app
from service.config import Config
from tests.service.samples import Stream, blobs

FILE = Path(__file__).parents[3] / "docs" / "openapi.json"
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,response_headers_conformance"
)


def current():
    return json.dumps(create_app(Config()).app.openapi(), indent=1) + "\n"


def test_the_committed_file_is_current():
    assert FILE.read_text() == current(), f"To renew it: python -m {__name__}"


def test_generated_requests_find_no_server_error_and_no_mismatch(server, tmp_path):
    with server.client() as client:
        stream = Stream(client, "generated")
        stream.post([{"x": x, "text": "a"} for x in blobs([[0, 0], [9, 9]], 100)[0].tolist()])
        stream.call("PUT", "/windows/w")
    # Most names would be of no stream, so the routes beneath a stream are aimed at a real one.
    settings = tmp_path / "schemathesis.toml"
    settings.write_text(
        "[[operations]]\n"
        "include-path-regex = '^/v1/streams/.name./.'\n"
        "parameters = { 'path.name' = 'generated' }\n"
    )
    command = [Path(sys.executable).with_name("schemathesis"), "--config-file", settings, "run"]
    options = ["--url", server.url, "--checks", CHECKS, "--seed", "1", "--max-examples", "15"]
    options += ["--phases", "examples,fuzzing", "--generation-database", "none"]
    run = subprocess.run([*command, FILE, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


if __name__ == "__main__":
    FILE.write_text(current())
