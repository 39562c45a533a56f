"""What clients and proxies do with HTTP itself, against a real server."""

import asyncio
import http.client
import json
import socket
import subprocess
import time
from unittest.mock import Mock

import pytest
import uvicorn
from uvicorn.server import ServerState

from service.api.bodies import Load, Share
from service.api.protocol import Http11, _OneWrite
from shoal.errors import MalformedBody
from tests.service.api.test_openapi import FILE
from tests.service.processes import program
from tests.service.samples import Stream, blobs

OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


def exchange(server, *parts, hang_up=False):
    """Send the parts as packets of their own, and read until the server closes."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        for part in parts:
            connection.sendall(part)
            time.sleep(0.05)
        if hang_up:
            connection.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(65536), b""))


def test_curl_with_an_offer_of_http2(server):
    def curl(path, body, *options):
        command = [program("curl"), "-s", "--noproxy", "*", "--http2", "-d", "@-", *options]
        url = f"{server.url}/v1/streams/offer{path}"
        return json.loads(subprocess.check_output([*command, url], input=json.dumps(body).encode()))

    assert curl("", {"metric": "haversine"}, "-X", "PUT")["settings"]["metric"] == "haversine"
    assert curl("/points", [[40.7, -74]] * 100_000)["count"] == 100_000


@pytest.mark.parametrize("cut", [30, -9, -3, None])
def test_offers_however_the_packets_fall(server, cut):
    head = b"POST /v1/streams/cut%s/points HTTP/1.1\r\nHost: localhost\r\n" % str(cut).encode()
    sized = head + OFFER + b"Content-Length: 9\r\n\r\n[[1],[2]]"
    chunked = head + OFFER + b"Transfer-Encoding: chunked\r\n\r\n3\r\n[3]\r\n0\r\n\r\n"
    last = head + b"Connection: close\r\nContent-Length: 3\r\n\r\n[4]"
    cut = cut or len(sized)
    answers = exchange(server, sized[:cut], sized[cut:] + chunked + last)
    assert (answers.count(b"200 OK"), b'"seq":3' in answers) == (3, True)


def test_connect_is_refused(server):
    assert b" 400 " in exchange(server, b"CONNECT localhost:%d HTTP/1.1\r\n\r\n" % server.port)


def test_a_body_that_is_cut_short_does_nothing(server):
    head = b"PUT /v1/streams/short HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
    for offer in (b"", OFFER):
        exchange(server, head + offer + b"\r\n{}", hang_up=True)
    with server.client() as client:
        Stream(client, "short").refusal("GET", "", status=404)


@pytest.mark.anyio
async def test_nor_does_one_that_the_http_server_calls_whole():
    async def receive():
        return {"type": "http.request", "body": b"{}"}

    with pytest.raises(MalformedBody, match="2 of its 9"), Share(Load()) as share:
        await share.read(receive, {b"content-length": b"9"}, limit=100)


def test_every_route_refuses_an_unknown_parameter_and_lists_its_methods(server):
    with server.client() as client:
        Stream(client).post([1, 2])
        for template, operations in json.loads(FILE.read_text())["paths"].items():
            path = template.format(name="s", id=0, window="w")
            for method in operations:
                problem = client.request(method, path, params={"modle": "kmeans"}).json()
                assert (problem["status"], "'modle'" in problem["detail"]) == (422, True), path
            allowed = client.request("OPTIONS", path).headers["Allow"].lower().split(", ")
            assert set(allowed) - {"head"} == set(operations)
        twice = Stream(client).refusal("GET", "/points?last=1&last=2")
        assert "more than once" in twice["detail"]


def test_a_cursor_from_a_deleted_stream_is_refused(server):
    with server.client() as client:
        stream = Stream(client, "again")
        stream.post(blobs([(0, 0), (9, 9), (0, 9)], 100)[0])
        latest = stream.get("/events")["latest"]
        assert stream.get("/events", after=latest)["events"] == []
        stream.call("DELETE", "")
        stream.post([1, 2])
        stream.refusal("GET", f"/events?after={latest}", status=410)
        feed = {"Accept": "text/event-stream", "Last-Event-ID": str(latest)}
        stream.refusal("GET", "/events", status=410, headers=feed)


def test_a_url_that_is_too_long_to_parse_is_a_problem_too(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"GET /v1/streams?prefix=%b HTTP/1.1\r\n\r\n" % (b"a" * 70_000))
        answer = http.client.HTTPResponse(connection)
        answer.begin()
        assert (answer.status, json.load(answer)["code"]) == (400, "malformed_body")


@pytest.mark.parametrize(("sent", "prefix"), [("", ""), ("/v1/", "/v1"), ("//elsewhere", "")])
def test_links_follow_a_proxy(server, sent, prefix):
    with server.client(headers={"X-Forwarded-Prefix": sent}) as client:
        stream = Stream(client, "linked")
        stream.post([[1], [2], [3]])
        assert stream.get("/points", limit=1)["next"].startswith(f"{prefix}{stream.path}/points?")
        job = stream.send("POST", "/offline?wait=0", {"algorithm": "kmeans", "params": {"k": 2}})
        assert job.headers["Location"] == f"{prefix}/v1/jobs/{job.json()['id']}"
        client.get(f"/v1/jobs/{job.json()['id']}?wait=55")  # or a later test would count it
        moved = stream.send("GET", "/points/?last=1")
        assert moved.headers["Location"] == f"{prefix}{stream.path}/points?last=1"


def test_a_source_gives_every_setting_that_is_not_named(server):
    settings = {
        "metric": "haversine",
        "half_life": "6h",
        "denstream": {"epsilon": 300, "t_max": "1d", "mu": 8},
        "kmeans": {"k": 2, "fade": True},
        "retention": {"points": 500},
    }
    with server.client() as client:
        origin, source = Stream(client, "origin", **settings), {"stream": "origin"}
        origin.post([{"lat": 40 + i % 2, "lon": i / 1e5, "time": 1e9 + i} for i in range(99)])
        theirs = origin.get()["settings"]
        copy = Stream(client, "copy", source=source)
        assert copy.get()["settings"] | {"source": None, "features": theirs["features"]} == theirs
        assert copy.get("/micro-clusters") == origin.get("/micro-clusters")
        assert copy.send("PUT", "", {"source": source}).status_code == 200

        changes = {"metric": "euclidean", "half_life": 50, "kmeans": {"k": 3}}
        other = Stream(client, "other", source=source, **changes).get()["settings"]
        assert other["kmeans"] == theirs["kmeans"] | {"k": 3}
        assert other["denstream"] == theirs["denstream"] | {"epsilon": None, "t_max": None}


def test_a_time_zone_slip_ages_nothing_and_a_true_jump_does(server):
    def rows(centres, start):
        points = blobs(centres, 300)[0].tolist()
        return [{"x": x, "y": y, "time": start + i} for i, (x, y) in enumerate(points)]

    start, later = 1e9, 1e9 + 8 * 3600
    with server.client() as client:
        stream = Stream(client, "slip", half_life="15m")
        home = stream.post(rows([(0, 0), (9, 9)], start))["cluster"]
        stream.call("PATCH", f"/clusters/{max(home)}", {"name": "kept"})
        stream.post({"x": 0, "y": 0, "time": later})
        assert (stream.get()["clock"], stream.rows(last=1)[0]["time"]) == (start + 599, later)
        assert set(stream.post(rows([(0, 0), (9, 9)], start + 600))["cluster"]) >= set(home) - {-1}
        assert "kept" in [c["name"] for c in stream.get("/clusters")["clusters"]]
        assert all(event["time"] < later for event in stream.get("/events")["events"])

        stream.post(rows([(50, 50), (70, 70)], later))
        assert stream.get()["clock"] == later + 599
        assert all(c["center"][0] > 40 for c in stream.get("/clusters")["clusters"])


def test_a_producer_has_each_sequence_stored_once(server):
    def mark(sequence, producer="meter-1"):
        return {"headers": {"Shoal-Producer": producer, "Shoal-Sequence": str(sequence)}}

    with server.client() as client:
        stream = Stream(client, "produced")
        assert [stream.call("POST", "/points", [1], **mark(n))["seq"] for n in (0, 5)] == [0, 1]
        again = stream.call("POST", "/points", [1], **mark(5))
        assert again == {"seq": 1, "count": 1, "duplicate": True}
        changed = stream.refusal("POST", "/points", [2], 409, **mark(5))
        assert changed["code"] == "idempotency_key_reused"
        stale = stream.refusal("POST", "/points", [1], 409, **mark(3))
        assert (stale["code"], stale["sequence"]) == ("stale_sequence", 5)
        for bad in (mark(-1), mark("1.5"), mark(2**53 + 1), {"headers": {"Shoal-Producer": "p"}}):
            stream.refusal("POST", "/points", [1], **bad)
        assert stream.call("POST", "/points", [1], **mark(5, "meter-2"))["seq"] == 2
        key = {"Idempotency-Key": "meter-1"}
        assert stream.call("POST", "/points", [1], headers=key)["seq"] == 3


def test_a_source_gives_the_metric_that_it_chose(server):
    with server.client() as client:
        origin = Stream(client, "chose")
        origin.post([{"lat": 40.5 + i / 100, "lon": -73.5} for i in range(50)])
        body = {"source": {"stream": "chose", "window": {"last": 0}}}
        copy = Stream(client, "chosen", **body)
        assert copy.get()["metric"] == origin.get()["metric"] == "haversine"
        assert copy.send("PUT", "", body).status_code == 200


def test_an_answers_head_and_body_leave_in_one_write():
    head, go_on = b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n", b"HTTP/1.1 100 Continue\r\n\r\n"
    chunked = [b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n", head, b"0\r\n\r\n"]
    for parts, writes in [
        ([go_on, head, b"ab", b"cd"], [go_on, head + b"ab", b"cd"]),
        (chunked, chunked),
    ]:
        sent = []
        transport = Mock(write=sent.append, writelines=lambda p, s=sent: s.append(b"".join(p)))
        for transport.is_closing.return_value in (False, True):  # nothing goes to a closed one
            list(map(_OneWrite(transport).write, parts))
        assert sent == writes


@pytest.mark.anyio
async def test_a_connection_closes_only_when_it_has_been_idle_for_long():
    async def app(scope, receive, send):
        await asyncio.sleep(float(scope["path"][1:]))
        assert scope["state"]["send_json"](b"{}")

    config, state = uvicorn.Config(app, log_config=None, timeout_keep_alive=0.2), ServerState()
    ours, theirs = socket.socketpair()
    loop = asyncio.get_running_loop()
    await loop.connect_accepted_socket(lambda: Http11(config, state, {}), theirs)
    reader, writer = await asyncio.open_connection(sock=ours)
    for seconds in (0, 0.3, 0.1):  # the timer is due during a request, and then too soon after one
        writer.write(b"POST /%g HTTP/1.1\r\n\r\n" % seconds)
        assert b"content-length: 2\r\n" in await reader.readuntil(b"{}")
    answered = time.monotonic()
    assert await asyncio.wait_for(reader.read(), 30) == b""
    assert time.monotonic() - answered > 0.15
    writer.close()
