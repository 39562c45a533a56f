"""Who gets in."""

import asyncio

import pytest

from service.config import Config
from service.stores.opening import stored_key
from tests.service.conftest import serving
from tests.service.samples import Stream


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "[::1"},
    ],
)
def test_loopback_refuses_other_sites(client, headers):
    stream = Stream(client)
    assert stream.refusal("POST", "/points", [1], 403, headers=headers)["code"] == "foreign_site"
    assert client.get("/v1/streams", headers=headers).status_code == 403
    assert client.get("/v1/streams").json() == {"streams": []}


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1:8000", "[::1]:8000"])
def test_loopback_answers_its_own_pages(client, host):
    Stream(client).call("POST", "/points", [1], headers={"Host": host, "Origin": f"http://{host}"})


def test_with_a_key_every_route_but_the_health_checks_needs_it(tmp_path):
    with serving(Config(data_dir=tmp_path, job_workers=0, api_key="secret")) as client:
        key = {"Authorization": "Bearer secret"}
        paths = client.get("/openapi.json", headers=key).json()["paths"]
        for path, methods in (paths | {"/openapi.json": {"get": {}}}).items():
            for method in methods:
                status = client.request(method, path.replace("{", "").replace("}", "")).status_code
                assert status == (200 if path in ("/healthz", "/readyz") else 401), path
        for wrong in ("Bearer wrong", "Bearer", "secret", "Basic secret", "Bearer secrets"):
            response = client.post(
                "/v1/streams/s/points", json=[1], headers={"Authorization": wrong}
            )
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
            assert "secret" not in response.text
        Stream(client).call("POST", "/points", [1], headers=key | {"Host": "shoal.example"})


def test_any_other_address_gets_a_key_that_lasts(tmp_path):
    config = Config(
        data_dir=tmp_path, job_workers=0, host="0.0.0.0"
    )  # nothing listens in this test
    with serving(config) as client:
        assert client.get("/v1/streams").status_code == 401
        key = asyncio.run(stored_key(config))
    with serving(config) as client:
        assert client.get("/v1/streams", headers={"Authorization": f"Bearer {key}"}).is_success
    assert len(key) >= 32
