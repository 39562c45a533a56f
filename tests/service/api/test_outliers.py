"""Outliers and incidents, and their reasons."""

import json

import numpy as np
import pytest

from shoal import limits
from tests.faults import inside
from tests.service.samples import Stream, blobs

START = 1_700_000_000


def readings(first, to, flow=32):
    values = np.random.default_rng(first).normal([flow, 230], [0.5, 5], (to - first, 2)).tolist()
    return [
        {"id": f"r{seq}", "time": START + seq, "flow": flow, "volts": volts}
        for seq, (flow, volts) in enumerate(values, first)
    ]


def test_a_lasting_fault_is_one_incident_that_opens_ends_and_survives_a_crash(client):
    stream = Stream(client)
    stream.post(readings(0, 1000))
    assert stream.get("/incidents") == {"incidents": [], "latest": 0}
    stream.post(readings(1000, 1003, flow=16))
    inside.snapshot(client)
    stream.post(readings(1003, 1300, flow=16))
    answer = stream.get("/incidents", after="latest")
    (opened,) = answer["incidents"]
    assert (opened["from"], opened["to"], opened["until"], answer["latest"]) == (
        1000,
        None,
        None,
        0,
    )

    stream.post(readings(1300, 1500))
    answer = stream.get("/incidents")
    (ended,) = answer["incidents"]
    assert (ended["n"], ended["from"], ended["to"], ended["outliers"]) == (1, 1000, 1300, 300)
    assert (ended["since"], ended["until"], answer["latest"]) == (START + 1000, START + 1299, 1)
    (worst,) = stream.get("/outliers", limit=1)["outliers"]
    assert (worst["seq"], worst["outlier_score"]) == (ended["worst"], ended["peak"])
    assert ended["why"] == worst["why"]
    assert worst["why"] == [
        {"feature": "flow", "value": worst["flow"], "expected": pytest.approx(32, abs=1.5)}
    ]
    inside.forget(client)
    assert stream.get("/incidents") == answer
    assert stream.get("/incidents", after=1)["incidents"] == []
    stream.refusal("GET", "/incidents?after=2", status=410)


def test_only_the_latest_incidents_are_kept(client, monkeypatch):
    monkeypatch.setattr(limits, "INCIDENTS", 1)
    stream = Stream(client)
    stream.post(readings(0, 1000))
    for first in (1000, 1100):
        stream.post(readings(first, first + 10, 16) + readings(first + 10, first + 100))
    assert [(i["n"], i["from"]) for i in stream.get("/incidents")["incidents"]] == [(2, 1100)]
    stream.refusal("GET", "/incidents?after=0", status=410)


def test_naming_a_cluster_makes_it_normal_and_ends_its_incident(client):
    stream = Stream(client)
    stream.post(readings(0, 2000))
    answer = stream.post(readings(2000, 2300, flow=16))
    assert min(answer["outlier_score"]) > 0.9
    stream.call("PATCH", f"/clusters/{answer['cluster'][-1]}", {"name": "half flow"})
    inside.forget(client)
    odd = np.flatnonzero(np.array(stream.post(readings(2300, 2500, 16))["outlier_score"]) > 0.9)
    assert len(odd) < 4
    last = max(odd[odd < 50], default=-1)  # a chance outlier joins the run while the alarm falls
    assert [i["to"] for i in stream.get("/incidents")["incidents"]] == [2301 + last]


def test_outliers_take_a_window(client):
    rows, stream = readings(0, 1000), Stream(client)
    for seq, volts in {300: 400, 600: 500, 650: 900, 900: 100}.items():
        rows[seq]["volts"] = volts
    rows[650]["time"] = START + 5  # came late
    stream.post(rows)
    stream.call("PUT", "/windows/early", {"to": 500})

    def worst(**window):
        (row,) = stream.get("/outliers", limit=1, **window)["outliers"]
        assert {key: row[key] for key in rows[0]} == rows[row["seq"]]
        assert row["why"][0]["feature"] == "volts"
        return row["id"]

    assert [worst(), worst(last=200), worst(to=601)] == ["r650", "r900", "r600"]
    assert worst(since=START + 500, until=START + 700) == "r600"
    assert worst(window="early") == "r300"
    assert stream.get("/outliers", since=START + 5000)["outliers"] == []


def test_a_place_is_explained_by_the_nearest_usual_one(client):
    places = blobs([[40.64, -73.78], [40.76, -73.98]], 300, spread=0.001)[0].tolist()
    stream = Stream(client)
    stream.post([{"lat": a, "lon": b} for a, b in [*places, (40.64, -73.5)]])
    assert stream.get("/outliers", limit=1)["outliers"][0]["why"] == [
        {"feature": "lon", "value": -73.5, "expected": pytest.approx(-73.78, abs=0.005)},
        {"feature": "lat", "value": 40.64, "expected": pytest.approx(40.64, abs=0.005)},
    ]


def test_an_embedding_is_explained_by_the_nearest_cluster_and_its_typical_member(client):
    topics, stream = np.eye(32), Stream(client, metric="cosine")
    vectors, truth = blobs(topics[:2], 300, spread=0.03)
    texts = np.array(["a refund", "a lost card"])[truth].tolist()
    stream.post([{"v": v, "text": t} for v, t in zip(vectors.tolist(), texts, strict=True)])
    stream.post([{"v": (0.6 * topics[1] + 0.8 * t).tolist(), "text": "?"} for t in topics[2:8]])
    (incident,) = stream.get("/incidents")["incidents"]
    (reason,) = stream.get("/outliers", limit=1)["outliers"][0]["why"]
    assert incident["why"] == [reason]
    assert (reason["feature"], reason["typical"]["text"]) == ("v", "a lost card")
    assert (reason["value"], reason["expected"]) == pytest.approx((0.6, 0.985), abs=0.02)


@pytest.mark.timeout(60, func_only=True)
def test_a_feed_tells_of_an_incident_as_it_opens_and_as_it_ends(server):
    with server.client() as client:
        stream = Stream(client, "paged")
        stream.post(readings(0, 1000))
        accept = {"Accept": "text/event-stream"}
        with client.stream("GET", f"{stream.path}/incidents", headers=accept) as feed:
            lines = filter(None, feed.iter_lines())
            assert [next(lines), next(lines)] == ["retry: 1000", "id: 0"]
            stream.post(readings(1000, 1020, flow=16))
            assert (next(lines), json.loads(next(lines)[6:])["to"]) == ("id: 0", None)
            stream.post(readings(1020, 1200))
            assert (next(lines), json.loads(next(lines)[6:])["to"]) == ("id: 1", 1020)


def test_a_long_fault_hides_no_outlier_of_another_window(client):
    points, stream = np.random.default_rng(0).normal(size=(4000, 2)), Stream(client)
    points[1000] = 9
    points[3000:3400] += 100
    scores = np.array(stream.post(points)["outlier_score"])
    assert scores[1000] < scores[3000:3400].min()
    for first, to in (512, 2048), (3584, 4000):
        found = stream.get("/outliers", limit=8, to=to, **{"from": first})["outliers"]
        assert [row["seq"] for row in found] == (first + np.argsort(-scores[first:to])[:8]).tolist()


def test_an_incident_after_a_pause_has_its_points_own_times(client):
    values, stream = np.random.default_rng(0).normal(size=700), Stream(client, half_life="1h")
    values[600:605] += 100
    times = [seq + 86_400 * (seq >= 600) for seq in range(700)]
    stream.post([{"x": x, "time": time} for x, time in zip(values.tolist(), times, strict=True)])
    (incident,) = (i for i in stream.get("/incidents")["incidents"] if i["from"] == 600)
    assert (incident["since"], incident["until"]) == (times[600], times[incident["to"] - 1])
