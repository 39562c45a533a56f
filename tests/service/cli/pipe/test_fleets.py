"""Pipes into a stream with `by`, where one request is stored by many members."""

import pytest

from tests.service.cli.pipe.conftest import die_at, on, readings
from tests.service.processes import wait_until


def of_pumps(start, end):
    return [row | {"pump": f"p{row['id'] % 3}"} for row in readings(start, end)]


@pytest.fixture
def fleet(http, name):
    http.put(f"/v1/streams/{name}", json={"by": "pump"}).raise_for_status()


@on("redis", "kafka")
@pytest.mark.usefixtures("fleet")
def test_a_batch_that_reached_some_members_is_completed(broker, pipes, name, http):
    """One stray has the first request rearranged, and the other names no pump."""
    strays = [{"pump": "p0", "uptime": 3.5}, {"a": 1.5, "b": 2.5}]
    broker.publish(name, [*strays, *of_pumps(0, 60), [1, 2], [3, 4]])
    with pipes.open(broker.address(name)) as pipe:
        die_at(pipe, "write")
    http.delete(f"/v1/streams/{name}:p1").raise_for_status()  # as if it had not been reached
    broker.publish(name, of_pumps(60, 90))
    pipes.drain(broker.address(name))

    for pump in range(3):
        assert sorted(pipes.ids(f"{name}:p{pump}")) == list(range(pump, 90, 3))
    labelled = {(point["id"], point["stream"]) for point in pipes.labelled()}
    assert labelled == {(i, f"{name}:p{i % 3}") for i in range(90)}
    assert len({reject["source"] for reject in pipes.rejects()}) == 4


@pytest.mark.usefixtures("fleet")
def test_what_is_left_of_a_trimmed_batch_is_set_aside_and_not_lost(redis, pipes, name):
    redis.publish(name, of_pumps(0, 30))
    with pipes.open(redis.address(name)) as pipe:
        die_at(pipe, "write")
    redis.call("XTRIM", name, "MAXLEN", 10)
    pipes.drain(redis.address(name))
    assert pipes.ids(f"{name}:p0") == list(range(0, 30, 3))
    assert ["may or may not" in reject["reason"] for reject in pipes.rejects()] == [True] * 10


def test_kafkas_key_can_name_the_member(shoal, kafka, pipes, name):
    for pump in range(2):
        kafka.publish(name, readings(10 * pump, 10 * pump + 10), pump, f"p{pump}".encode())
    shoal("pipe", name, kafka.address(name), "--key-field", "pump", "--by", "pump", "--drain")
    assert pipes.ids(f"{name}:p1") == list(range(10, 20))
    with pipes.running(kafka.address(name), key_field="pump"):
        kafka.publish(name, readings(20, 21), 0, b"p2")
        wait_until(lambda: pipes.ids(f"{name}:p2") == [20])
