"""Each message is stored once, whatever is killed, cut differently or run twice."""

import signal
import sys
from collections import Counter

import pytest
from confluent_kafka import TopicPartition

from service.cli.piping import parts
from service.cli.piping.brokers import mqtt as mqtt_ends
from service.cli.piping.brokers import redis as redis_ends
from service.cli.piping.ends import Outage
from tests.faults.crashes import HastyServer
from tests.service.cli.pipe.conftest import Pipes, die_at, lines, on, readings
from tests.service.processes import Process, wait_until

BAD = [b"\xff{", {"id": "text", "a": "high", "b": 1}, [1, 2, 3]]


@on("redis", "kafka")
@pytest.mark.parametrize(("call", "after"), [("write", 0), ("write", 2), ("finish", 0)])
def test_a_restart_stores_nothing_twice_though_more_has_come(
    broker, pipes, name, monkeypatch, call, after
):
    monkeypatch.setattr(parts, "ROWS", 7)  # so that a batch is several requests
    broker.publish(name, [*readings(0, 5), *BAD, *readings(5, 60)])
    with pipes.open(broker.address(name)) as pipe:
        die_at(pipe, call, after)
    assert pipes.ids()
    broker.publish(name, readings(60, 90))
    assert pipes.drain(broker.address(name)).counts["before"]

    assert sorted(pipes.ids()) == list(range(90))
    assert {point["id"] for point in pipes.labelled()} == set(range(90))
    assert len({(point["id"], point["source"]) for point in pipes.labelled()}) == 90
    assert all("cluster" in point for point in pipes.labelled())
    assert len({reject["source"] for reject in pipes.rejects()}) == len(BAD)


@on("redis", "kafka")
def test_a_pipe_that_wakes_after_its_batch_was_taken_stores_nothing(broker, pipes, name):
    broker.publish(name, readings(0, 40))
    with pipes.open(broker.address(name)) as pipe:
        batches = wait_until(pipe.source.take)
    broker.publish(name, readings(40, 80))
    pipes.drain(broker.address(name))
    with pipes.open(broker.address(name)) as woken:
        for batch in batches:
            for part in parts.parts_of(batch, None):
                woken._deliver(part)
    assert sorted(pipes.ids()) == list(range(80))


@on("redis", "kafka")
def test_two_pipes_in_a_group_share_the_messages(broker, pipes, name):
    sent = 0

    def all_have_stored(*running):
        nonlocal sent
        broker.publish(name, readings(sent, sent := sent + 20))
        return all(pipe.counts["stored"] for pipe in running)

    broker.publish(name, readings(0, sent := 100))
    with pipes.running(broker.address(name)) as first:
        wait_until(lambda: all_have_stored(first))
        with pipes.running(broker.address(name)) as second:
            first.counts.clear()
            wait_until(lambda: all_have_stored(first, second))
        all_have_stored()
        wait_until(lambda: len(pipes.ids()) >= sent)
    assert sorted(pipes.ids()) == list(range(sent))


def test_a_running_pipe_takes_up_a_dead_ones_batch(redis, pipes, name, monkeypatch):
    monkeypatch.setattr(redis_ends, "ABANDONED_SECONDS", 0.05)
    with pipes.open(redis.address(name)) as survivor:
        assert survivor.source.take() == []
        redis.publish(name, readings(0, 30))
        with pipes.open(redis.address(name)) as dying:
            batches = dying.source.take()
        assert wait_until(survivor.source.take) == batches
        survivor.source.finish(batches)
    assert redis.call("XINFO", "CONSUMERS", name, f"shoal-{name}") == []


def test_a_read_whose_reply_is_lost_comes_first_and_alone(redis, pipes, name, monkeypatch):
    with pipes.open(redis.address(name)) as pipe:
        pipe.source.take()
        redis.publish(name, readings(0, 30))
        call = pipe.source._call

        def losing(*words):
            call(*words)
            raise Outage

        with monkeypatch.context() as patch, pytest.raises(Outage):  # noqa: PT012
            patch.setattr(pipe.source, "_call", losing)
            pipe.source.take()
        redis.publish(name, readings(30, 50))
        pipe.run(drain=True)
    assert pipes.ids() == list(range(50))


def test_entries_trimmed_while_pending_bring_no_repeat(redis, pipes, name):
    redis.publish(name, readings(0, 30))
    with pipes.open(redis.address(name)) as pipe:
        die_at(pipe, "write")
    redis.call("XTRIM", name, "MAXLEN", 10)
    redis.publish(name, readings(30, 40))
    pipes.drain(redis.address(name))
    assert pipes.ids() == list(range(40))
    assert [point["id"] for point in pipes.labelled()] == list(range(20, 40))


def test_a_first_batch_that_was_rearranged_is_sent_again_as_it_was(redis, pipes, name):
    stray = {"id": "stray", "a": 1, "b": 2, "embedding": [i / 100 for i in range(64)]}
    redis.publish(name, [stray, *readings(0, 30)])
    with pipes.open(redis.address(name)) as pipe:
        die_at(pipe, "write")
    pipes.drain(redis.address(name))
    assert pipes.ids() == [point["id"] for point in pipes.labelled()] == list(range(30))
    assert all(point["replayed"] for point in pipes.labelled())
    assert len(pipes.rejects()) == 1


def test_a_key_that_is_deleted_and_made_again_is_all_new(redis, pipes, name):
    with pipes.running(redis.address(name)):
        for end in (20, 40):
            redis.call("DEL", name)
            redis.publish(name, readings(end - 20, end))
            wait_until(lambda end=end: len(pipes.ids()) == end)


def test_offsets_that_go_back_are_not_taken_for_repeats(kafka, pipes, name):
    """As when a topic is made anew: the group's commit, and the stream's mark, are far ahead."""
    mark = {"Shoal-Producer": "old", "Shoal-Sequence": "999"}
    kafka.publish(name, readings(1, 30), partition=0)
    with kafka.consumer(f"shoal-{name}") as group:
        group.commit(offsets=[TopicPartition(name, 0, 1000, "shoal old")], asynchronous=False)
    with pipes.open(kafka.address(name)) as pipe:
        pipe.stream.request("POST", "/points", json=readings(0, 1), headers=mark)
        pipe.run(drain=True)
    assert pipes.ids() == list(range(30))


def test_kafka_is_left_with_no_lag(kafka, pipes, name):
    kafka.publish(name, readings(0, 10))
    pipes.drain(kafka.address(name))
    with kafka.consumer(f"shoal-{name}") as group:
        commits = group.committed([TopicPartition(name, p) for p in range(4)], 30)
    assert [commit.offset for commit in commits] == [3, 3, 2, 2]


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_mqtt_loses_nothing_and_repeats_only_the_batch_in_hand(mqtt, pipes, name, version):
    source = f"{mqtt.address(name)}?version={version}"
    mqtt.publish(name, readings(99, 100), retain=True)
    pipes.drain(source)  # which begins the session
    mqtt.publish(name, readings(0, 30))
    pipes.drain(source)
    mqtt.publish(name, readings(30, 60))
    with pipes.open(source) as pipe:
        die_at(pipe, "finish")
    in_hand = pipes.ids()[30:]
    with pipes.running(source):
        wait_until(lambda: 59 in pipes.ids()[30 + len(in_hand) :])
    assert pipes.ids() == [*range(30), *in_hand, *range(30, 60)] != list(range(60))


def test_qos_0_is_dropped_and_counted_past_the_bound(mqtt, pipes, name, monkeypatch, capsys):
    monkeypatch.setattr(mqtt_ends, "HELD", 20)
    with pipes.open(mqtt.address(name)) as pipe:
        mqtt.publish(name, readings(0, 50), qos=0)
        wait_until(lambda: pipe.source._dropped == 30)
        pipe.run(drain=True)
    assert pipes.ids() == list(range(20))
    assert "30 messages of QoS 0 were dropped" in capsys.readouterr().err


@on("redis", "kafka", "mqtt")
def test_both_ends_outlast_an_outage_of_the_broker(broker, pipes, name):
    out = f"{name}-out"
    with pipes.running(broker.address(name), broker.address(out)) as pipe:
        broker.publish(name, readings(0, 20))
        wait_until(lambda: pipe.counts["stored"] == 20)
        getattr(broker, "stop", broker.kill)()  # mosquitto saves its sessions as it stops
        broker.start()
        with broker.listening(out) as heard:
            broker.publish(name, readings(20, 40))
            wait_until(lambda: {point["id"] for point in heard()} >= set(range(20, 40)))
    counts = Counter(pipes.ids())
    assert sorted(counts) == list(range(40))
    assert broker.address("").startswith("mqtt") or counts.total() == 40


def test_a_sink_that_is_away_holds_the_source_back(redis, kafka, pipes, name, monkeypatch):
    monkeypatch.setattr("service.cli.piping.pipe._GRACE_SECONDS", 0)
    with pipes.running(redis.address(name), kafka.address(name)) as pipe:
        kafka.kill()
        redis.publish(name, readings(0, 300))
        wait_until(lambda: pipe.counts["stored"])
    kafka.start()
    assert len(pipes.ids()) <= 100
    pipes.drain(redis.address(name), kafka.address(name))
    with kafka.listening(name) as heard:
        wait_until(lambda: len(heard()) == 300)
        assert {point["id"] for point in heard()} == set(range(300))
    assert pipes.ids() == list(range(300))


class PipeProcess(Process):
    def __init__(self, folder, *arguments):
        super().__init__(folder)
        self.arguments = arguments

    def start(self):
        self.launch([sys.executable, "-m", "service", "pipe", *self.arguments])


def test_kill_9_of_either_side_and_then_sigterm(redis, name, tmp_path):
    sent, out = 0, tmp_path / "labelled"

    def grows():
        nonlocal sent
        before = out.exists() and out.stat().st_size
        redis.publish(name, readings(sent, sent := sent + 1500))
        wait_until(lambda: out.exists() and out.stat().st_size > before)

    with HastyServer(tmp_path) as server:
        arguments = (name, redis.address(name), "--to", out, "--url", server.url)
        with PipeProcess(tmp_path, *arguments) as pipe:
            grows()
            pipe.kill()
            pipe.start()
            grows()
            server.kill()
            redis.publish(name, readings(sent, sent := sent + 100))
            server.start()
            wait_until(lambda: f'"id":{sent - 1},' in out.read_text())
            pipe.process.send_signal(signal.SIGTERM)
            assert pipe.process.wait(30) == 0
        assert Pipes(server.url, name, tmp_path).ids() == list(range(sent))
    assert {point["id"] for point in lines(out)} == set(range(sent))
    with redis.client() as client:
        assert client.xpending(name, f"shoal-{name}")["pending"] == 0
    assert "Trying again" in pipe.log.read_text()
    assert pipe.log.read_text().endswith("set aside 0 messages.\n")
