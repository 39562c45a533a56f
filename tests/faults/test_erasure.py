"""An erased point is in no answer, and in no byte of the store or of a new backup."""

import hashlib
import json
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from service.config import Config
from service.streams.erasure import finding, purging
from service.streams.read.ids import spellings
from service.streams.registry import Streams
from shoal.errors import StoreUnavailable
from tests.faults import history, inside
from tests.faults.hasty import hurry
from tests.faults.traces import raw_folder, raw_redis, raw_store, traces
from tests.service.conftest import cluster_url, redis_cluster, serving
from tests.service.samples import Stream, blobs

__all__ = ["cluster_url", "redis_cluster"]

SETTINGS = {"features": ["x", "y"], "scale": "minmax", "denstream": {"max_micro_clusters": 200}}


def people(count, first=0):
    points, _ = blobs([[3, 4], [23, 24]], count // 2, seed=first)
    return [
        {"id": f"<id {i}>", "note": f"<note {i}>", "x": x, "y": y}
        for i, (x, y) in enumerate(points.tolist(), first)
    ]


def secrets(rows):
    return [value for row in rows for value in row.values() if value is not None]


def erase(stream, rows):
    return stream.call("DELETE", "/points", {"ids": [row["id"] for row in rows]})["erased"]


def everything(stream, raw):
    answers = json.dumps([inside.portrait(stream), stream.get("/clusters", describe=True)])
    return answers.encode() + stream.send("GET", "/backup").content + raw()


def test_no_trace_is_left_wherever_the_point_was(config, monkeypatch):
    hurry(monkeypatch.setattr)
    rows, rng = people(600), np.random.default_rng(1)
    for row in rows[400:412]:  # an incident, with the extremes of both features
        row["x"], row["y"] = (rng.normal([40, -20], 3)).tolist()
    gone = [rows[i] for i in (0, 7, 30, 31, 250, *range(400, 412), 599)]
    with serving(config) as client:
        stream = Stream(client, **SETTINGS)
        for row in rows[:40]:
            stream.call("POST", "/points", row, headers={"Idempotency-Key": f"k{row['id'][4:-1]}"})
        stream.post(rows[40:])
        stream.call("PUT", "/windows/all", {})
        stream.call("PUT", "/windows/two", {"from": 30, "to": 32})
        stream.call("PUT", "/windows/deleted", {})
        stream.call("DELETE", "/windows/deleted")
        inside.snapshot(client)
        (incident,) = stream.get("/incidents")["incidents"]
        assert incident["why"]
        assert traces(raw_store(config), secrets(gone)) == secrets(gone)

        assert erase(stream, gone) == len(gone)
        assert traces(raw_store(config), secrets(gone)) == []
        assert traces(everything(stream, lambda: raw_store(config)), secrets(gone)) == []
        left = [(seq, row) for seq, row in enumerate(rows) if row not in gone]
        for window in ({}, {"window": "all"}):
            found = stream.rows(fields="seq,id,note,x,y", **window)
            assert [(row.pop("seq"), row) for row in found] == left
        assert [w["count"] for w in stream.get("/windows")["windows"]] == [len(left), 0]
        assert stream.rows(window="two") == []
        assert stream.get("/incidents")["incidents"] == [incident | {"why": []}]
        assert erase(stream, gone) == 0

        before, backup = inside.portrait(stream), stream.send("GET", "/backup").content
        inside.forget(client)
        assert inside.portrait(stream) == before
        assert client.post("/v1/restore?name=copy", content=backup).status_code == 201
        assert inside.portrait(Stream(client, "copy")) == before
        assert stream.post(people(2, 600))["seq"] == 600


@pytest.mark.parametrize("metric", ["euclidean", "haversine", "cosine"])
@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_young_stream_can_lose_every_point_and_go_on(tmp_path, metric, count):
    """Each point is heavy enough to be a cluster, and so a place, a frame and an event."""
    rows = [row | {"n": 50} for row in people(12)[:count]]
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        stream = Stream(client, features=["x", "y"], metric=metric, columns={"weight": "n"})
        for row in rows:
            stream.post(row)
            stream.get("/clusters")
        centers = [c["center"] for c in stream.get("/clusters", model="kmeans")["clusters"]]
        sought = [row[name] for row in rows for name in ("id", "note", "x", "y")]
        sought += np.ravel(centers).tolist() if count < 8 else []
        assert erase(stream, rows) == count
        assert traces(everything(stream, lambda: raw_folder(tmp_path)), sought) == []
        assert stream.get("/micro-clusters")["micro_clusters"] == [] or count > 8
        inside.forget(client)
        points, truth = blobs([[20, 4], [4, 24]], 200)
        labels = np.array(stream.post([{"x": x, "y": y} for x, y in points.tolist()])["cluster"])
        one, other = (set(labels[truth == blob]) - {-1} for blob in (0, 1))
        assert (bool(one), bool(other), one & other) == (True, True, set())


def test_a_filled_point_leaves_the_donors_and_the_samples(config):
    rows = people(100)
    rows[50] |= {"x": 77.123456789, "y": None}
    with serving(config) as client:
        stream = Stream(client, **SETTINGS)
        assert stream.post(rows)["filled"] == 1
        erase(stream, rows[50:51])
        assert traces(everything(stream, lambda: raw_store(config)), secrets(rows[50:51])) == []


def test_a_value_that_others_share_keeps_its_cluster(tmp_path):
    rows = [{"id": i, "x": 10.5 * (i % 2), "y": 1.5} for i in range(100)]
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        stream = Stream(client, features=["x", "y"], kmeans={"k": 2})
        stream.post(rows)
        before = [stream.get("/clusters", model=model) for model in ("denstream", "kmeans")]
        assert erase(stream, rows[:2]) == 2
        assert [stream.get("/clusters", model=m) for m in ("denstream", "kmeans")] == before
        assert erase(stream, rows[1::2]) == 49
        for model in ("denstream", "kmeans"):
            assert [c["center"] for c in stream.get("/clusters", model=model)["clusters"]] == [
                [0, 1.5]
            ]


def test_points_that_retention_has_dropped_go_too(config, monkeypatch):
    """The first ones are trimmed and only pinned, and later ones are hidden but not trimmed."""
    hurry(monkeypatch.setattr)
    rows = people(120)
    with serving(config) as client:
        stream = Stream(client, **SETTINGS, retention={"points": 5})
        for i, row in enumerate(rows):
            stream.post(row)
            if i == 3:
                stream.call("PUT", "/windows/first", {})
        assert traces(raw_store(config), [rows[105]["note"]])
        assert erase(stream, rows[1:-1]) == 3 + 4
        texts = [row[name] for row in rows[1:-1] for name in ("id", "note")]
        sought = texts + secrets([*rows[1:4], *rows[105:-1]])
        assert traces(everything(stream, lambda: raw_store(config)), sought) == []
        assert [row["seq"] for row in stream.rows() + stream.rows(window="first")] == [119, 0]


def test_a_retry_does_not_bring_a_point_back(config):
    body = json.dumps(people(2)).encode()
    digest = hashlib.sha256(body).hexdigest()[:24]
    with serving(config) as client:
        for name, mark in enumerate(
            [{"Idempotency-Key": "k"}, {"Shoal-Producer": "p", "Shoal-Sequence": "1"}]
        ):
            stream = Stream(client, name)
            stream.call("POST", "/points", body, headers=mark)
            assert traces(raw_store(config), [digest])
            assert stream.call("DELETE", "/points?id=<id 1>") == {"erased": 1}
            assert not traces(raw_store(config), [digest])
            again = stream.call("POST", "/points", body, headers=mark)
            assert (again["duplicate"], len(stream.rows())) == (True, 1)


@pytest.mark.parametrize("step", ["_rewrite_log", "_erase_digests", "_rewrite_pin"])
def test_an_erasure_that_is_cut_short_hides_at_once_and_is_finished(config, monkeypatch, step):
    async def fail(*_):
        raise StoreUnavailable("it has gone away")

    rows = people(60)
    with serving(config) as client, monkeypatch.context() as patch:
        stream = Stream(client, **SETTINGS)
        stream.post(rows)
        stream.call("PUT", "/windows/all", {})
        patch.setattr(purging, step, fail)
        stream.refusal("DELETE", "/points?id=<id 9>", status=503)
        assert len(stream.rows()) == len(stream.rows(window="all")) == 59
        assert traces(raw_store(config), secrets(rows[9:10]))
    with serving(config) as client:
        later(monkeypatch, client, 11)
        assert traces(raw_store(config), secrets(rows[9:10])) == []


def test_replicas_on_a_cluster_agree_however_far_behind(cluster_url, redis_cluster):
    config, rows = Config(redis_url=cluster_url, job_workers=0), people(300)
    with serving(config) as one, serving(config) as current, serving(config) as behind:
        streams = [Stream(client, **SETTINGS) for client in (one, current, behind)]
        streams[2].post(rows[:100])
        streams[0].post(rows[100:])
        streams[1].get()
        assert erase(streams[0], rows[95:105]) == 10
        assert streams[2].post(people(2, 300))["seq"] == 300
        first, *others = map(inside.portrait, streams)
        assert others == [first, first]
        assert len(first["/points"]["points"]) == 292
        raw = raw_redis(*(node.url for node in redis_cluster.nodes))
        assert traces(raw, secrets(rows[95:105])) == []
        assert traces(raw, secrets(rows[105:106])) == secrets(rows[105:106])


def test_a_pin_that_is_being_copied_does_not_keep_the_point(config, monkeypatch):
    rows = people(20)
    with serving(config) as client:
        stream, services = Stream(client, **SETTINGS), inside.services(client)
        stream.post(rows)
        stage = services.store.stage_chunk

        async def erase_first(*chunk):
            monkeypatch.undo()
            replica = await Streams(services.store, 1 << 30).get("s")
            await services.eraser.erase(replica, spellings([rows[3]["id"]]))
            await stage(*chunk)

        monkeypatch.setattr(services.store, "stage_chunk", erase_first)
        assert stream.call("PUT", "/windows/w", {})["count"] == 19
        assert traces(raw_store(config), secrets(rows[3:4])) == []


def test_a_stream_of_format_1_is_erased_from(tmp_path):
    shutil.copy(Path(__file__).parent / "format_1" / "shoal.db", tmp_path)
    texts = ['"p15"', '"p150"', '"p199"']
    assert traces(raw_folder(tmp_path), texts) == texts
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        stream = Stream(client)
        assert stream.call("DELETE", "/points?id=p15&id=p150&id=p199") == {"erased": 3}
        assert traces(everything(stream, lambda: raw_folder(tmp_path)), texts) == []
        inside.forget(client)
        assert (len(stream.rows()), len(stream.rows(window="early"))) == (58, 19)
        assert history.post(stream, 120)["duplicate"]


@pytest.mark.parametrize("target", ["f", "f:0"])
def test_a_fleet_keeps_nothing_of_a_member_s_point(config, target):
    """The fleet has its first values, to fill gaps with, and the digests of its requests."""
    rows = [row | {"device": i % 3} for i, row in enumerate(people(60))]
    gone = [rows[0], rows[3], *([rows[4]] if target == "f" else [])]
    sought = [row[name] for row in gone for name in ("id", "note", "x", "y")]
    sought.append(hashlib.sha256(body := json.dumps(rows[:1]).encode()).hexdigest()[:24])
    with serving(config) as client:
        fleet = Stream(client, "f", by="device", features=["x", "y"])
        fleet.call("POST", "/points", body, headers={"Idempotency-Key": "k"})
        fleet.post(rows[1:])
        Stream(client, "f:other", features=["x"]).post([1.5])  # which has no ids
        Stream(client, "f:direct").post(people(2, 100))
        inside.snapshot(client)
        found = fleet.rows(id=[rows[4]["id"], rows[3]["id"]], fields="seq")
        assert found == [{"stream": "f:0", "seq": 1}, {"stream": "f:1", "seq": 1}]
        assert traces(raw_store(config), sought) == sought

        assert erase(Stream(client, target), gone) == len(gone)
        inside.forget(client)
        assert fleet.post({"device": "new", "x": 1.5, "y": None})["filled"] == 1
        assert fleet.call("POST", "/points", body, headers={"Idempotency-Key": "k"})["duplicate"]
        assert traces(raw_store(config), sought) == []
        assert fleet.rows(id=[row["id"] for row in gone]) == []
        assert fleet.refusal("GET", "/points", status=409)["code"] == "is_fleet"
        assert "one member" in fleet.refusal("GET", "/points?id=a&last=5")["detail"]


def later(monkeypatch, client, seconds):
    """Do the chores of a server whose clock has moved on."""
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)
    client.portal.call(inside.services(client).eraser.do_chores)


def test_old_points_go_from_a_stream_that_nobody_uses(config, monkeypatch):
    now, day = time.time(), 86_400
    rows = [row | {"time": now - day * (i < 20 or i == 30)} for i, row in enumerate(people(40))]
    notes = [row["note"] for row in rows]
    with serving(config) as client:
        stream = Stream(client, **SETTINGS, retention={"age": "2d"})
        stream.post(rows)
        stream.call("PUT", "/windows/all", {})
        later(monkeypatch, client, 0)
        assert len(stream.rows()) == 40
    with serving(config) as client:
        later(monkeypatch, client, 1.1 * day)
        assert traces(raw_store(config), notes) == notes[20:30] + notes[31:]
        stream = Stream(client)
        assert stream.get()["stored"] == {"from": 20, "to": 40}
        assert stream.get("/windows/all")["count"] == len(stream.rows()) == 19
        assert stream.refusal("GET", f"/points?since={now - 2 * day}", status=410)
        inside.forget(client)
        later(monkeypatch, client, day)
        assert traces(everything(stream, lambda: raw_store(config)), notes) == []
        assert (stream.get()["stored"], stream.rows()) == ({"from": 40, "to": 40}, [])
        store = inside.services(client).store
        assert client.portal.call(store.due, time.time() + day, 10) == []


def test_an_age_applies_as_it_is_set_and_to_points_that_come_late(config):
    now = time.time()
    rows = [row | {"time": now - 7200 * (i % 2 == 0)} for i, row in enumerate(people(20))]
    notes = [row["note"] for row in rows]
    with serving(config) as client:
        stream = Stream(client, **SETTINGS)
        stream.post(rows[:10])
        assert stream.call("PATCH", "", {"retention": {"age": "1h"}})["stored"]["from"] == 1
        stream.post(rows[10:])
        assert [row["note"] for row in stream.rows()] == notes[1::2]
        assert traces(stream.send("GET", "/backup").content, notes) == notes[1::2]
        assert "more than 0" in stream.refusal("PATCH", "", {"retention": {"age": "0s"}})["detail"]
        assert (
            stream.call("PATCH", "", {"retention": {"age": None}})["settings"]["retention"]["age"]
            is None
        )


def test_a_column_s_reason_does_not_quote_a_point_past_its_age(config, monkeypatch):
    rows = [{"date": "2026-01-01" if i != 1 else "<no date>", "x": i + 0.5} for i in range(50)]
    with serving(config) as client:
        stream = Stream(client, retention={"age": "1h"})
        stream.post(rows)
        assert "<no date>" in json.dumps(stream.get())
        later(monkeypatch, client, 0)
        later(monkeypatch, client, 7200)
        assert traces(everything(stream, lambda: raw_store(config)), ["<no date>"]) == []


@pytest.mark.parametrize(("room", "scans"), [(1 << 20, 1), (0, 2)])
def test_small_entries_are_read_once(config, monkeypatch, room, scans):
    hurry(monkeypatch.setattr)
    monkeypatch.setattr(finding, "_READY_BYTES", room)
    rows, positions = people(80), []
    with serving(config) as client:
        stream, store = Stream(client, **SETTINGS), inside.services(client).store
        for row in rows:
            stream.post(row)
        read = store.read

        async def noting(*arguments):
            found = await read(*arguments)
            positions.extend(r.position for r in found if b"<id 40>" in r.data)
            return found

        monkeypatch.setattr(store, "read", noting)
        assert erase(stream, rows[::4]) == 20
        assert len(positions) == scans
        assert traces(raw_store(config), secrets(rows[::4])) == []
        assert len(stream.rows()) == 60
