"""What becomes of each kind of message."""

import json
import random

import pytest

from service.cli.piping import files, parts
from service.cli.piping.ends import Batch, Message, Output
from tests.service.cli.pipe.brokers import Mosquitto
from tests.service.cli.pipe.conftest import lines, on, readings
from tests.service.processes import wait_until

PLACE = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [-74.1, 40.7]}}
STRAYS = {
    "not JSON": b"hello",
    "not UTF-8": b'{"a": "\xff"}',
    "empty": b"",
    "null": b"null",
    "a number": b"42",
    "no values": {},
    "text alone": {"status": "online"},
    "other numbers": {"uptime": 3.5, "rssi": -70.5},
    "a vector": {"embedding": [i / 100 for i in range(64)]},
    "a position": {"lat": 40.7, "lon": -74.1},
    "an array": [1.5, 2.5, 3.5],
    "a feature": PLACE,
    "wrapped": {"points": [[1, 2], [3, 4]]},
    "mixed": [{"a": 1, "b": 2}, [1, 2]],
    "infinite": b'{"a": Infinity, "b": 1}',
    "too large a number": b'{"a": 1e999, "b": 1}',
    "text for a number": {"a": "high", "b": 1},
    "deep": b'{"a": 1, "b": 1, "c": ' + b"[" * 950 + b"]" * 950 + b"}",
    "wide": {f"f{i}": "x" for i in range(9000)},
    "a long name": {"n" * 300: 1.5},
    "no date": {"time": "soon", "uptime": 1},
}


@pytest.mark.parametrize("stray", STRAYS)
def test_a_stray_message_is_set_aside_when_first_and_later(redis, pipes, name, http, stray):
    redis.publish(name, [STRAYS[stray], *readings(0, 10), STRAYS[stray], *readings(10, 20)])
    pipes.drain(redis.address(name))
    assert http.get(f"/v1/streams/{name}").json()["features"] == ["a", "b"]
    assert pipes.ids() == list(range(20))
    assert len(pipes.rejects()) == 2


def test_optional_fields_are_no_strays(redis, pipes, name, http):
    extras = [{"note": "hi"}, {}, {"c": 1.5}, {"c": 2.5, "note": "ho"}, {"b": None, "c": 0.5}]
    redis.publish(name, [row | extras[row["id"] % 5] for row in readings(0, 20)])
    pipes.drain(redis.address(name))
    assert http.get(f"/v1/streams/{name}").json()["features"] == ["a", "b", "c"]
    assert pipes.ids() == list(range(20))


def test_messages_without_measurements_never_begin_a_stream(redis, pipes, name):
    redis.publish(name, [{"status": "online"}] * 3)
    pipes.drain(redis.address(name))
    redis.publish(name, [*[{"status": "online"}] * 3, *readings(0, 2)])
    pipes.drain(redis.address(name))
    assert pipes.ids() == [0, 1]
    assert "no measurements" in pipes.rejects()[0]["reason"]
    assert len(pipes.rejects()) == 6


def test_a_stray_alone_in_its_partition_does_not_begin_the_stream(kafka, pipes, name):
    kafka.publish(name, [STRAYS["other numbers"]], partition=0)
    kafka.publish(name, readings(0, 10), partition=3)
    pipes.drain(kafka.address(name))
    assert pipes.ids() == list(range(10))
    assert [reject["source"] for reject in pipes.rejects()] == [f"{name}/0/0"]


def test_bad_arrays_do_not_outvote_a_good_object(redis, pipes, name):
    redis.publish(name, readings(0, 5))
    pipes.drain(redis.address(name))
    redis.publish(name, [[1], [2], *readings(5, 6), [3]])
    pipes.drain(redis.address(name))
    assert pipes.ids() == list(range(6))


def test_a_message_may_hold_a_batch_and_only_its_bad_points_are_left(redis, pipes, name):
    redis.publish(name, [message := [*readings(0, 3), {"a": "high", "b": 1}, *readings(3, 5)]])
    pipes.drain(redis.address(name))
    ((entry, _),) = redis.call("XRANGE", name, "-", "+")
    place = f"{name}/{entry.decode()}"
    assert [p["source"] for p in pipes.labelled()] == [f"{place}#{i}" for i in (0, 1, 2, 4, 5)]
    reason = "Field 'a' has 'high', which is not a number."
    assert pipes.rejects() == [
        {"source": place, "reason": reason, "message": json.dumps(message), "items": [3]}
    ]


def test_a_message_may_be_lines_or_end_as_a_c_string(redis, pipes, name):
    rows = [json.dumps(row).encode() for row in readings(0, 5)]
    spread = json.dumps(readings(5, 6)[0], indent=1).encode()
    redis.publish(
        name, [b"\r\n".join(rows[:3]) + b"\n\n", rows[3] + b"\0", rows[4] + b"\n{", spread]
    )
    pipes.drain(redis.address(name))
    assert pipes.ids() == [0, 1, 2, 3, 5]
    assert [reject["reason"] for reject in pipes.rejects()] == ["The message is not valid JSON."]


def test_nested_measurements_are_named_with_dots(shoal, redis, name, stored):
    redis.publish(name, [{"status": "online"}, *({"payload": row} for row in readings(0, 3))])
    assert "outer.inner" in shoal("pipe", name, redis.address(name), "--drain").stderr
    options = "--group", "again", "--features", "payload.a,payload.b"
    shoal("pipe", name, redis.address(name), "--drain", *options)
    assert stored("payload.a") == [row["a"] for row in readings(0, 3)]


def test_a_redis_entrys_fields_are_the_point(redis, pipes, name, stored):
    for i in range(3):
        redis.call("XADD", name, "*", "id", f"00{i}", "t", f"{i}.5", "v", "[1, 2]", "note", "[x")
    pipes.drain(redis.address(name))
    assert stored("id,t,v,note")[1] == {"id": "001", "t": 1.5, "v": [1, 2], "note": "[x"}


def test_field_names_the_json_among_an_entrys_fields(redis, pipes, name):
    redis.call("XADD", name, "*", "trace", "7", "body", json.dumps(readings(0, 1)[0]))
    pipes.drain(f"{redis.address(name)}?field=body")
    assert pipes.ids() == [0]


def test_bare_numbers_are_points_and_the_topic_can_be_a_field(mqtt, pipes, name, stored):
    with pipes.running(mqtt.address(f"{name}/+/%23"), key_field="topic") as pipe:
        mqtt.publish(f"{name}/hall/celsius", [21.5, 22.5])
        wait_until(lambda: pipe.counts["stored"] == 2)
    assert stored("value,topic")[1] == {"value": 22.5, "topic": f"{name}/hall/celsius"}


def test_geojson_features_are_places(kafka, pipes, name, stored):
    kafka.publish(name, [PLACE, {"type": "FeatureCollection", "features": [PLACE]}], 0, b"van")
    pipes.drain(kafka.address(name), key_field="car")
    assert stored("lat,car") == [{"lat": 40.7, "car": "van"}] * 2
    assert pipes.labelled()[0]["geometry"] == PLACE["geometry"]


@on("redis", "kafka", "mqtt")
def test_the_sink_gets_the_servers_own_labels(broker, redis, pipes, name, http):
    rows = [row | {"a": row["a"] + 50 * (row["id"] % 2), "cluster": "k"} for row in readings(0, 90)]
    rows[80]["b"] = 1000
    expected = http.post(f"/v1/streams/{name}-twin/points", json=rows).json()
    redis.publish(name, rows)
    with broker.listening(f"{name}-out") as heard:
        pipes.drain(redis.address(name), broker.address(f"{name}-out"))
        wait_until(lambda: len(heard()) == 90)
        points = sorted(heard(), key=lambda point: point["id"])
    for label in ("cluster", "outlier_score", "kmeans"):
        assert [point[label] for point in points] == expected[label]
    assert len(set(expected["cluster"])) > 1
    assert [(p["a"], p["cluster_"]) for p in points] == [(row["a"], "k") for row in rows]


def test_parts_keep_every_message_in_order_under_rising_sequences(monkeypatch):
    monkeypatch.setattr(parts, "ROWS", 5)
    monkeypatch.setattr(parts, "PART_BYTES", 60)
    rng, sizes = random.Random(0), {b"[1,2]": 1, b'{"a":1}': 1, b"?": 0, b"[[1],[2],[3]]": 3}
    for _ in range(200):
        numbers = sorted(rng.sample(range(100), 30))
        messages = [Message(n, "", None, rng.choice(list(sizes))) for n in numbers]
        cut = list(parts.parts_of(Batch("p", messages), None))
        assert [p.message for part in cut for p in part.points] == [
            message for message in messages for _ in range(sizes[message.payload])
        ]
        assert sum(len(part.rejects) for part in cut) == sum(m.payload == b"?" for m in messages)
        assert [part.sequence for part in cut] == sorted({part.sequence for part in cut})
        assert all(len({type(p.row) for p in part.points}) == 1 for part in cut)
        assert max(len(part.points) for part in cut) <= 5


def test_a_record_too_large_for_the_sink_is_left_out(redis, kafka, pipes, name, tmp_path, capsys):
    rows = readings(0, 3)
    rows[1]["note"] = "x" * 2000
    with Mosquitto(tmp_path, "allow_anonymous true", "max_packet_size 1000") as mqtt:
        for broker, option in ((mqtt, ""), (kafka, "&message.max.bytes=1000")):
            redis.publish(name, rows)
            with broker.listening(name) as heard:
                pipes.drain(redis.address(name), broker.address(name) + option)
                wait_until(lambda: len(heard()) == 2)
                assert {point["id"] for point in heard()} == {0, 2}
            assert "too large" in capsys.readouterr().err


def test_the_file_of_rejects_is_private_bounded_and_mends_a_torn_line(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(files, "REJECTS_BYTES", 30)
    sink, path = files.DefaultRejects("s"), tmp_path / "shoal" / "rejects" / "s.ndjson"
    sink.write([Output(None, {"n": 1})])
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text('{"n":')
    for n in range(2, 7):
        sink.write([Output(None, {"n": n})])
    torn, *whole = path.with_suffix(".ndjson.1").read_text().split()
    assert (torn, [json.loads(line)["n"] for line in whole]) == ('{"n":', [2, 3, 4, 5])
    assert lines(path) == [{"n": 6}]


def test_a_home_that_cannot_be_written_does_not_end_the_pipe(shoal, redis, name, stored, write):
    redis.publish(name, [b"{", *readings(0, 2)])
    env = {"XDG_STATE_HOME": str(write("file", ""))}
    assert "Give --rejects" in shoal("pipe", name, redis.address(name), "--drain", env=env).stderr
    assert stored("id") == [0, 1]
