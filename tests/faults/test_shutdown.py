"""SIGTERM ends the event feeds, lets requests finish, and takes a snapshot."""

import json
import socket
import sqlite3
from contextlib import closing

from tests.service.processes import ShoalServer
from tests.service.samples import Stream, blobs

UNFINISHED = (
    b"POST /v1/streams/s/points HTTP/1.1\r\nHost: localhost\r\n"
    b"Content-Length: 6\r\nExpect: 100-continue\r\n\r\n"
)


def test_sigterm_drains_and_takes_a_snapshot(tmp_path):
    with ShoalServer(tmp_path) as server, server.client() as client:
        stream, feed = Stream(client), {"Accept": "text/event-stream"}
        stream.post(blobs([(0, 0), (9, 9)], 50)[0])
        with (
            client.stream("GET", f"{stream.path}/events", headers=feed) as events,
            socket.create_connection(("127.0.0.1", server.port), timeout=60) as slow,
            slow.makefile("rb") as answer,
        ):
            slow.sendall(UNFINISHED)
            assert b"100 Continue" in answer.readline()
            server.process.terminate()
            assert b"born" in events.read()  # which returns only when the feed has ended
            slow.sendall(b"[1, 2]")
            assert json.loads(answer.read().rpartition(b"\r\n")[2])["seq"] == 100
        assert server.process.wait(60) == 0

    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert {line["level"] for line in lines} == {"info"}
    with closing(sqlite3.connect(tmp_path / "data" / "shoal.db")) as db:
        query = "SELECT seen FROM streams JOIN snapshots USING (position, token)"
        assert db.execute(query).fetchall() == [(101,)]
