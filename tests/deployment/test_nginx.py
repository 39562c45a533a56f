"""deploy/nginx.conf, run by a real nginx with only its addresses changed."""

import http.client
import socket
import socketserver
import threading
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import uvicorn

from service.api.app import create_app
from service.config import Config
from shoal import limits
from tests.service.processes import Process, free_port, http_client, program, wait_until
from tests.service.samples import Stream, blobs

CONFIG = Path(__file__).parents[2] / "deploy" / "nginx.conf"
KEY = {"Authorization": "Bearer secret"}


class Nginx(Process):
    def __init__(self, folder, upstreams):
        super().__init__(folder)
        self.url = f"http://127.0.0.1:{self.port}"
        addresses = {f"shoal-{n}:8000": f"127.0.0.1:{port}" for n, port in enumerate(upstreams, 1)}
        text = CONFIG.read_text()
        for theirs, ours in {**addresses, "listen 8000": f"listen 127.0.0.1:{self.port}"}.items():
            assert theirs in text
            text = text.replace(theirs, ours)
        (folder / "nginx.conf").write_text(text)

    def start(self):
        where = ["-e", "stderr", "-p", self.folder, "-c", self.folder / "nginx.conf"]
        self.launch([program("nginx"), *where, "-g", "master_process off;"])
        wait_until(lambda: self.process.poll() or (self.folder / "nginx.pid").exists())
        assert self.process.poll() is None, self.log.read_text()


@contextmanager
def replica(redis_url, port, visits):
    """A replica in a thread, which notes the streams that it is asked about."""
    app = create_app(Config(redis_url=redis_url, api_key="secret", job_workers=0))

    async def noting(scope, receive, send):
        if scope.get("path", "").startswith(("/v1/streams/", "/dashboard/streams/")):
            visits[scope["path"].split("/")[3]].add(port)
        await app(scope, receive, send)

    options = {"port": port, "ws": "none", "log_config": None, "timeout_graceful_shutdown": 5}
    server = uvicorn.Server(uvicorn.Config(noting, **options))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started, seconds=200)
        yield
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def site(tmp_path, redis_url):
    """A client of nginx, its replicas by port, and the ports that each stream has reached."""
    replicas, visits = {free_port(): ExitStack() for _ in range(3)}, defaultdict(set)
    with ExitStack() as stack:
        for port, running in replicas.items():
            stack.enter_context(running).enter_context(replica(redis_url, port, visits))
        nginx = stack.enter_context(Nginx(tmp_path, replicas))
        yield stack.enter_context(http_client(nginx.url, headers=KEY)), replicas, visits


def test_a_stream_keeps_to_one_replica_until_that_one_stops(site):
    client, replicas, visits = site
    streams = [Stream(client, f"s{n}") for n in range(60)]
    for stream in streams:
        stream.post([1, 2])
        stream.get("/points", last=1)
        assert client.post(f"{stream.path.replace('v1', 'dashboard')}/sample", json={}).is_success
    assert {len(ports) for ports in visits.values()} == {1}
    assert set().union(*visits.values()) == set(replicas)

    (stopped,) = visits["s0"]
    replicas[stopped].close()
    assert [stream.post([3, 4])["seq"] for stream in streams] == [1] * 60
    assert all(len(ports) == 1 + (stopped in ports) for ports in visits.values())


def test_bodies_keys_and_event_feeds_pass_through(site):
    client, stream = site[0], Stream(site[0])
    assert client.get("/v1/streams", headers={"Authorization": ""}).status_code == 401
    Stream(client, "wide").post(np.random.default_rng(0).random((20, 4096)))  # over 1 MiB
    with closing(http.client.HTTPConnection("127.0.0.1", client.base_url.port)) as raw:
        oversize = {"Content-Length": str(limits.BODY_BYTES + 1)}
        raw.request("POST", f"{stream.path}/points", b"[", KEY | oversize)
        assert b'"too_large"' in raw.getresponse().read()

    stream.post([0, 0])
    feed = {"Accept": "text/event-stream"}
    with client.stream("GET", f"{stream.path}/events", headers=feed) as response:
        stream.post(blobs([(0, 0), (9, 9)], 100)[0])
        assert "born" in next(line for line in response.iter_lines() if line.startswith("data:"))


def test_a_post_that_may_have_been_stored_is_not_sent_again(tmp_path):
    methods = []

    class Crashing(socketserver.BaseRequestHandler):
        def handle(self):
            methods.append(self.request.recv(65536).split()[0])
            self.request.shutdown(socket.SHUT_RDWR)

    with ExitStack() as stack:
        ports = []
        for _ in range(3):
            mock = stack.enter_context(socketserver.TCPServer(("127.0.0.1", 0), Crashing))
            threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
            stack.callback(mock.shutdown)
            ports.append(mock.server_address[1])
        client = stack.enter_context(http_client(stack.enter_context(Nginx(tmp_path, ports)).url))
        response = client.post("/v1/streams/s/points")  # with no body, nothing else stops a retry
        assert (methods, response.status_code) == ([b"POST"], 503)
        assert (response.json()["code"], response.headers["Retry-After"]) == ("unavailable", "1")
        client.get("/v1/streams/s")
        assert methods.count(b"GET") >= 2
