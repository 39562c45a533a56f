"""Replicas that share a Redis give the same answers, whatever each of them has missed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from service.config import Config
from tests.faults import hasty, inside
from tests.faults.audit import audit, audit_log, redis_log
from tests.faults.traffic import SETTINGS, Traffic
from tests.service.conftest import serving
from tests.service.processes import wait_until
from tests.service.samples import Stream, blobs


@pytest.fixture
def replicas(redis_url, monkeypatch):
    hasty.hurry(monkeypatch.setattr)
    with ExitStack() as stack:
        config = Config(redis_url=redis_url, job_workers=0)
        yield [stack.enter_context(serving(config)) for _ in range(3)]


def assert_agree(replicas, name="s"):
    first, *others = (inside.portrait(Stream(client, name)) for client in replicas)
    assert others == [first] * len(others)


def test_three_written_at_once_agree_and_none_starves(replicas, redis_url):
    whole = Stream(replicas[0], "whole", **SETTINGS)
    trimmed = Stream(replicas[1], "trimmed", **SETTINGS, retention={"points": 50})
    with Traffic(replicas, ["whole", "trimmed"], clients=9) as traffic:
        wait_until(lambda: traffic.wait_for(1) or min(traffic.answered) >= 50, seconds=200)
    assert min(traffic.answered) > max(traffic.answered) / 4
    for name, stream in (("whole", whole), ("trimmed", trimmed)):
        audit(stream, traffic.ledgers[name])
        assert_agree(replicas, name)
    audit_log(whole, traffic.ledgers["whole"], partial(redis_log, redis_url, "whole"))


def test_replicas_that_lag_past_a_trim_recover(replicas, redis_url):
    busy, reader, writer = (Stream(c, retention={"points": 5}) for c in replicas)
    for stream in (busy, reader, writer):
        stream.post([0, 0])
    lagging = redis_log(redis_url, "s")[-1][0]
    for point in blobs([(0, 0), (9, 9)], 40)[0]:
        busy.post(point)
    assert redis_log(redis_url, "s")[0][0] > lagging + 1
    assert reader.get()["seen"] == 83
    assert writer.post([9, 9])["seq"] == 83
    assert_agree(replicas)


@pytest.mark.parametrize("point", [[1, 2], {"a": 1}], ids=["same fields", "other fields"])
def test_replicas_that_hold_a_deleted_stream_follow_the_new_one(replicas, point):
    owner, reader, writer = streams = [Stream(client) for client in replicas]
    for stream in streams:
        stream.call("POST", "/points", [5, 5], headers={"Idempotency-Key": "k"})
        stream.get()
    owner.call("DELETE", "")
    owner.post(point)
    assert reader.get()["seen"] == 1
    assert writer.call("POST", "/points", point, headers={"Idempotency-Key": "k"})["seq"] == 1
    assert_agree(replicas)
    writer.call("DELETE", "")
    owner.refusal("GET", "/clusters", status=404)


@pytest.mark.parametrize("declared", [False, True], ids=["no stream", "an empty stream"])
def test_the_race_for_a_first_point_has_one_winner(replicas, declared):
    points = [{"a": 1}, {"a": 2}, {"b": 1, "c": 2}]
    with ThreadPoolExecutor(3) as pool:
        for race in range(15):
            settings = {"half_life": 9} if declared else {}
            streams = [Stream(client, f"s{race}", **settings) for client in replicas]
            answers = list(pool.map(lambda s, p: s.send("POST", "/points", p), streams, points))
            outcome = (
                [answer.status_code for answer in answers],
                streams[race % 3].get()["features"],
            )
            assert outcome in (([200, 200, 422], ["a"]), ([422, 422, 200], ["b", "c"]))
            seqs = sorted(answer.json()["seq"] for answer in answers if answer.is_success)
            assert seqs == list(range(streams[0].get()["seen"]))
    assert replicas[0].portal.call(inside.services(replicas[0]).store.count) == 15
