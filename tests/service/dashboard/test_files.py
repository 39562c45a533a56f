import re

import pytest

from shoal import limits
from shoal.points.decoding import FILE_TYPES, JSON_TYPES


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_run_only_their_own_scripts_and_cannot_be_framed(client, path):
    response = client.get(path)
    policy = dict(p.split(" ", 1) for p in response.headers["content-security-policy"].split("; "))
    assert response.headers["content-type"].startswith("text/html")
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == policy["connect-src"] == "'self'"


def test_plotly_is_compressed_and_sent_once(client):
    path = "/static/vendor/plotly.js"
    zipped, plain = client.get(path), client.get(path, headers={"Accept-Encoding": "identity"})
    assert zipped.content == plain.content
    assert int(zipped.headers["content-length"]) < len(plain.content) / 2
    again = client.get(path, headers={"If-None-Match": zipped.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")


@pytest.mark.parametrize("name", ["missing.js", "%2e%2e/files.py", "live", "%00"])
def test_only_the_static_files_are_served(client, name):
    assert client.get(f"/static/{name}").status_code == 404


def test_the_drop_zone_agrees_with_the_server(client):
    script = client.get("/static/upload.js").text
    assert f"BODY_MIB = {limits.BODY_BYTES // limits.MIB};" in script
    offered = set(re.findall(r'"(\w+/[\w.+-]+)": \[', script))
    assert set(FILE_TYPES) <= offered <= {*FILE_TYPES, *JSON_TYPES}
