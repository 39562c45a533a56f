"""Each call to the store fails in turn, before and after it takes effect. A retry sets it right."""

import itertools
import sqlite3

import pytest
import redis

from service.config import Config
from service.stores.sqlite import SqliteStore
from service.streams.write.pacing import RefreshBudget
from shoal import limits
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.processes import wait_until
from tests.service.samples import Stream, blobs, run_job

POINTS = [
    {"x": x, "y": y, "time": time}
    for time, (x, y) in enumerate(blobs([(0, 0), (9, 9)], 30)[0].tolist())
]
KEY = {"Idempotency-Key": "k"}


class Saboteur:
    """Fails one of the commands or transactions that a store sends to its database."""

    def __init__(self, store, after):
        self.left = None  # calls until the one that fails
        if isinstance(store, SqliteStore):
            owner, name, error = store._thread, "call", sqlite3.OperationalError
        else:
            owner, name, error = store._client, "execute_command", redis.ConnectionError
        real = getattr(owner, name)

        async def call(*arguments, **options):
            if self.left != 0:
                self.left = self.left and self.left - 1
                return await real(*arguments, **options)
            self.left = None
            if after:
                await real(*arguments, **options)
            raise error("planned")

        setattr(owner, name, call)


def retried(stream, method, path, body=None, done=None, **options):
    """`done` is the status that says that the first try had worked."""
    response = stream.send(method, path, body, **options)
    if response.status_code == 503:
        assert response.json()["code"] == "store_unavailable"
        assert response.headers["Retry-After"]
        response = stream.send(method, path, body, **options)
        if response.status_code == done:
            return
    assert response.is_success, response.text


def first_points(stream, _):
    retried(stream, "POST", "/points", POINTS, headers=KEY)


def creation(stream, _):
    retried(stream, "PUT", "", {"half_life": 500})


def replaying_another(stream, _):
    retried(stream, "PUT", "", {"source": {"stream": "origin"}})


def restoring(stream, backup):
    api = Stream(stream.client)
    api.path, name = "/v1", stream.path.rpartition("/")[2]
    retried(api, "POST", "/restore", backup, done=409, params={"name": name})


def more_points(stream, _):
    retried(stream, "POST", "/points", POINTS, headers=KEY)


def reading(stream, _):
    retried(stream, "GET", "/points")


def reading_clusters(stream, _):
    retried(stream, "GET", "/clusters")


def naming(stream, _):
    retried(stream, "PATCH", "/clusters/0", {"name": "first"}, params={"model": "kmeans"})


def changing(stream, _):
    retried(stream, "PATCH", "", {"half_life": 50, "retention": {"points": 10}})


def pinning(stream, _):
    retried(stream, "PUT", "/windows/new", {"last": 5})


def unpinning(stream, _):
    retried(stream, "DELETE", "/windows/old", done=404)


def taking_a_snapshot(stream, _):
    retried(stream, "GET", "")
    inside.snapshot(stream.client)


def deleting(stream, _):
    retried(stream, "DELETE", "", done=404)
    retried(stream, "POST", "/points", POINTS[:9], headers=KEY)


ON_NOTHING = [first_points, creation, replaying_another, restoring]
ON_A_STREAM = [
    *(more_points, reading, reading_clusters, naming, changing),
    *(pinning, unpinning, taking_a_snapshot, deleting),
]


def fill(stream):
    """Leaves a snapshot, a tail that no refresh has covered, and a pinned window."""
    stream.post(POINTS[:50])
    inside.snapshot(stream.client)
    stream.post(POINTS[50])
    stream.call("PUT", "/windows/old", {"last": 3})


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_each_store_call_fails_in_turn(config, after, monkeypatch):
    monkeypatch.setattr(RefreshBudget, "allows", lambda _: False)  # the same marks in every run
    monkeypatch.setattr("service.streams.registry.Streams.run_housekeeping", nothing)
    monkeypatch.setattr("service.streams.erasure.eraser.Eraser.run", nothing)
    names = (f"s{n}" for n in itertools.count())
    with serving(config) as client:
        fill(origin := Stream(client, "origin"))
        backup = origin.send("GET", "/backup").content
        saboteur = Saboteur(inside.services(client).store, after)

        def run(action, calls):
            stream = Stream(client, next(names))
            if action in ON_A_STREAM:
                fill(stream)
            if action in (more_points, reading):  # these also load the stream
                inside.forget(client)
            saboteur.left = calls
            action(stream, backup)
            struck, saboteur.left = saboteur.left is None, None
            live = inside.portrait(stream)
            inside.forget(client)
            assert stream.get("/micro-clusters") == live["/micro-clusters"]
            return live, struck

        for action in ON_NOTHING + ON_A_STREAM:
            outcomes = []
            while (outcome := run(action, len(outcomes)))[1]:
                outcomes.append(outcome[0])
            assert outcomes, action.__name__
            for calls, found in enumerate(outcomes):  # the last run met no failure
                assert found == outcome[0], f"{action.__name__}, call {calls}"


def test_each_store_call_of_a_job_fails_in_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_JOBS", 1)  # so that a place that is not given back shows
    monkeypatch.setattr("service.streams.erasure.eraser.Eraser.run", nothing)
    with serving(Config(data_dir=tmp_path, job_workers=1)) as client:
        (stream := Stream(client)).post(POINTS)
        expected = run_job(client, stream.path, "kmeans", {"k": 2})["labels"]
        job, store = {"algorithm": "kmeans", "params": {"k": 2}}, inside.services(client).store
        for saboteur in (Saboteur(store, after=False), Saboteur(store, after=True)):
            for calls in itertools.count():
                wait_until(lambda: not inside.services(client).jobs._running)
                saboteur.left = calls
                response = stream.send("POST", "/offline", job, params={"wait": 0.5})
                struck, saboteur.left = saboteur.left is None, None
                assert response.status_code in (200, 202, 503), response.text
                if response.status_code == 200:
                    assert response.json()["result"]["labels"] == expected
                if not struck:
                    break
            assert calls >= 4


async def nothing(_):
    pass
