"""Every example that /docs fills in works, and harms no stream. The cases come from OpenAPI."""

import re

import pytest

from service.api.app import create_app
from service.config import Config
from tests.service.conftest import serving
from tests.service.samples import Stream, blobs

SPEC = create_app(Config()).app.openapi()
KEY = "for-the-examples"


def filled_in(parameter):
    """What Swagger UI puts in a parameter's field."""
    schema = parameter["schema"]
    named = [example["value"] for example in parameter.get("examples", {}).values()]
    found = [*named, parameter.get("example"), schema.get("example"), *schema.get("examples", ())]
    return next((value for value in [*found, schema.get("default")] if value is not None), None)


def requests():
    """Each one that Execute can send with nothing typed and no file chosen."""
    for path, operations in SPEC["paths"].items():
        for method, operation in operations.items():
            parameters = operation.get("parameters", [])
            content = operation.get("requestBody", {}).get("content")
            if any(p.get("required") and filled_in(p) is None for p in parameters):
                continue
            if content and "application/json" not in content:
                continue
            given = {"path": {}, "query": {}, "header": {}}
            for parameter in parameters:
                if (value := filled_in(parameter)) is not None:
                    given[parameter["in"]][parameter["name"]] = value
            bodies = content["application/json"]["examples"] if content else {"": {"value": None}}
            for title, example in bodies.items():
                request = method.upper(), path, given, example["value"]
                yield pytest.param(*request, id=f"{operation['operationId']} {title}".strip())


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    config = Config(data_dir=tmp_path_factory.mktemp("examples"), job_workers=1, api_key=KEY)
    with serving(config) as client:
        client.headers["Authorization"] = f"Bearer {KEY}"
        Stream(client, "real").post(blobs([[0, 0], [9, 9]], 200)[0].tolist())
        yield client


def state_of_real(app):
    return [app.get(f"/v1/streams/real{path}").json() for path in ("", "/clusters", "/windows")]


@pytest.mark.parametrize(("method", "path", "given", "body"), list(requests()))
def test_an_example_works_and_touches_only_streams_of_its_own(app, method, path, given, body):
    for step in SPEC["x-example-setup"]:  # as the page does, whatever is there already
        headers = {"Content-Type": step["type"]}
        app.request(step["method"], step["path"], content=step["body"], headers=headers)
    before, url = state_of_real(app), path.format(**given["path"])
    answer = app.request(method, url, params=given["query"], headers=given["header"], json=body)
    assert answer.is_success, f"{answer.text}\nExamples are in service/api/examples.py."
    assert '"status":"failed"' not in answer.text[:400]
    assert re.match(r"/v1/streams/docs-|(?!/v1/streams/)", url)
    assert state_of_real(app) == before
    if method != "GET":
        app.delete(f"/v1/streams/{given['path'].get('name', 'docs-none')}")


def test_a_change_that_is_aimed_at_a_real_stream_keeps_its_clusters(app):
    body = SPEC["paths"]["/v1/streams/{name}"]["patch"]["requestBody"]["content"]
    first, *others = (e["value"] for e in body["application/json"]["examples"].values())
    before, stream = state_of_real(app), Stream(app, "real")
    stream.call("PATCH", "", first)
    assert state_of_real(app) == before
    for change in others:
        stream.call("PATCH", "", change)
        stream.post([[0, 0]] * 20)
        kept = {cluster["id"] for cluster in state_of_real(app)[1]["clusters"]}
        assert kept >= {cluster["id"] for cluster in before[1]["clusters"]} == {0, 1}
