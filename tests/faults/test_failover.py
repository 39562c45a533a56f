"""A promoted Redis replica may lack the end of a log. Servers notice, and follow the store."""

from contextlib import ExitStack

import pytest
import redis

from service.config import Config
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.processes import RedisServer, free_port, wait_until
from tests.service.samples import Stream, blobs

POINTS = blobs([(0, 0), (9, 9)], 50)[0]


@pytest.fixture
def pair(tmp_path):
    """A Redis primary and its replica."""
    primary = RedisServer(tmp_path / "primary", "--repl-diskless-sync-delay", "0")
    standby = RedisServer(tmp_path / "standby", "--replicaof", "127.0.0.1", str(primary.port))
    with primary, standby:
        yield primary, standby


def promote(primary, standby):
    """The standby has all that was written so far, and will get nothing more."""
    primary.call("SET", "copied", 1)
    wait_until(lambda: standby.call("GET", "copied"), ignore=redis.BusyLoadingError)
    standby.call("REPLICAOF", "NO", "ONE")


def test_servers_follow_a_promoted_replica_that_lost_the_tail(pair):
    primary, standby = pair
    with ExitStack() as stack:
        config = Config(redis_url=primary.url, job_workers=0)
        clients = [stack.enter_context(serving(config)) for _ in range(4)]
        early, level, writer, reader = streams = [Stream(client) for client in clients]
        Stream(clients[0], "empty", half_life=9)
        early.post(POINTS)
        before = inside.portrait(early)

        promote(primary, standby)
        key = {"Idempotency-Key": "lost"}
        early.call("POST", "/points", POINTS + 50, headers=key)
        for stream in streams:
            assert stream.get("/clusters")["seen"] == 200
        inside.snapshot(clients[0])
        Stream(clients[0], "empty").post([1, 2])
        Stream(clients[0], "new").post([1, 2])
        primary.kill()
        standby.call("CONFIG", "SET", "port", primary.port)  # the address moves, as DNS would

        assert inside.portrait(early) == before  # it was ahead of the store
        assert early.call("POST", "/points", POINTS - 50, headers=key)["seq"] == 100
        assert level.rows() == early.rows()  # the same positions, with other content
        assert inside.portrait(level) == inside.portrait(early)
        assert writer.post([0, 0])["seq"] == 200
        assert inside.portrait(writer) == inside.portrait(reader) == inside.portrait(early)
        assert max(c["center"][0] for c in reader.get("/clusters")["clusters"]) < 10
        for name in ("empty", "new"):
            assert Stream(clients[0], name).post({"other": 1})["seq"] == 0


def test_a_server_lets_go_of_a_primary_that_was_demoted(pair):
    primary, standby = pair
    with serving(Config(redis_url=primary.url, job_workers=0)) as client:
        stream = Stream(client)
        stream.post(POINTS)
        promote(primary, standby)
        with primary.client() as old:  # its connections stay open, and it refuses their writes
            old.config_set("port", free_port())
            standby.call("CONFIG", "SET", "port", primary.port)
            old.replicaof("127.0.0.1", primary.port)
        answers = (stream.send("POST", "/points", [1, 2]) for _ in range(5))
        assert next(answer for answer in answers if answer.is_success).json()["seq"] == 100
