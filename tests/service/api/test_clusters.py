"""Clusters, their names and events, and outliers."""

import json
from itertools import groupby

import numpy as np
import pytest

from shoal import limits
from tests.faults import inside
from tests.service.samples import Stream, blobs

A, B, C = [0, 0], [20, 0], [0, 20]


def nearest(stream, place):
    clusters = stream.get("/clusters")["clusters"]
    return min(clusters, key=lambda c: np.hypot(*np.subtract(c["center"], place)))


def test_micro_clusters_report_their_sums(client):
    stream = Stream(client, half_life=None, denstream={"epsilon": 2, "mu": 4, "beta": 0.5})
    stream.post([[0, 0], [2, 0], [0, 2], [2, 2]])
    answer = stream.get("/micro-clusters")
    (micro,) = answer["micro_clusters"]
    assert (answer["epsilon"], micro["kind"], micro["weight"]) == (2, "potential", 4)
    assert micro["cf1"] + micro["cf2"] + micro["center"] == pytest.approx([4, 4, 8, 8, 1, 1])
    assert micro["radius"] == pytest.approx(2**0.5)


def test_clusters_cover_every_acknowledged_point(client):
    stream = Stream(client, half_life=None, denstream={"epsilon": 1, "mu": 4, "beta": 0.5})
    for point in [[0, 0]] * 5 + [[50, 0]] * 5:
        stream.post(point)
    answer = stream.get("/clusters")
    assert (answer["seen"], answer["status"], answer["stale"]) == (10, "ready", False)
    assert [(c["center"], c["weight"]) for c in answer["clusters"]] == [([0, 0], 5), ([50, 0], 5)]


def test_hot_spots_are_in_degrees_and_metres(client):
    places, _ = blobs([[40.64, -73.78], [40.76, -73.98]], 400, spread=0.001)
    stream = Stream(client, metric="haversine", half_life="6h")
    stream.post([{"lat": a, "lon": b, "time": 9 * i} for i, (a, b) in enumerate(places.tolist())])
    assert len(stream.get("/clusters")["clusters"]) == 2
    airport = nearest(stream, [40.64, -73.78])
    assert airport["center"] == pytest.approx([40.64, -73.78], abs=3e-4)
    assert airport["radius"] == pytest.approx(np.hypot(111.2, 84.4), rel=0.2)


def test_a_name_follows_its_id_and_events_tell_the_story(client):
    stream = Stream(client, half_life=200)

    def send(centres, start):
        points = blobs(centres, 2000, seed=start)[0].tolist()
        stream.post([{"x": point, "time": start + i} for i, point in enumerate(points)])

    send([A, B], 0)
    a, b = nearest(stream, A)["id"], nearest(stream, B)["id"]
    assert stream.call("PATCH", f"/clusters/{b}", {"name": "refunds"})["name"] == "refunds"
    cursor = stream.get("/events", after="latest")
    assert cursor["events"] == []
    send([B, C], 4000)

    c = nearest(stream, C)["id"]
    assert {k["id"]: k["name"] for k in stream.get("/clusters")["clusters"]} == {
        b: "refunds",
        c: None,
    }
    events = stream.get("/events", after=cursor["latest"])["events"]
    assert [(e["type"], e["cluster"]) for e in events] == [("born", c), ("died", a)]
    assert [e["n"] - cursor["latest"] for e in events] == [1, 2]
    assert all(e["time"] == e["seq"] >= 4000 for e in events)
    assert (
        stream.refusal("PATCH", f"/clusters/{a}", {"name": "x"}, 404)["code"] == "cluster_not_found"
    )
    stream.call("PATCH", f"/clusters/{b}", {"name": None})
    assert nearest(stream, B)["name"] is None


def test_a_cursor_that_is_no_longer_kept_is_gone(client, monkeypatch):
    monkeypatch.setattr(limits, "EVENTS", 2)
    stream = Stream(client, denstream={"epsilon": 1, "link": "epsilon"})
    stream.post([A] * 20 + [B] * 20 + [C] * 20)
    assert [event["n"] for event in stream.get("/events")["events"]] == [2, 3]
    assert len(stream.get("/events", after=1)["events"]) == 2
    stream.refusal("GET", "/events?after=0", status=410)


@pytest.mark.timeout(60, func_only=True)
def test_a_feed_of_events_is_live_and_resumable(server):
    def follow(feed):
        return (json.loads(line[6:]) for line in feed.iter_lines() if line.startswith("data: "))

    with server.client() as client:
        stream = Stream(client, "feed", denstream={"epsilon": 1, "link": "epsilon"})
        stream.post([A] * 20)
        path, accept = f"{stream.path}/events", {"Accept": "text/event-stream"}
        with client.stream("GET", path, params={"after": "latest"}, headers=accept) as feed:
            stream.post([B] * 20, labels="false")
            second = next(follow(feed))
        assert (second["n"], second["type"]) == (2, "born")
        stream.post([C] * 20)
        with client.stream("GET", path, headers=accept | {"Last-Event-ID": "2"}) as feed:
            expected = stream.get("/events", after=2)["events"]
            stream.call("DELETE", "")
            assert list(follow(feed)) == expected != []


def test_outliers_are_listed_with_the_scores_they_got(client):
    points = blobs([A, B], 1000)[0]
    points[[700, 1500]] = [[200, 200], [-300, 50]]
    stream = Stream(client)
    scores = stream.post([{"x": p, "id": i} for i, p in enumerate(points.tolist())])[
        "outlier_score"
    ]
    answer = stream.get("/outliers", limit=5)
    worst = answer["outliers"]
    assert [row["outlier_score"] for row in worst] == sorted(scores, reverse=True)[:5]
    assert {row["id"] for row in worst[:2]} == {700, 1500}
    assert all(row["x"] == points[row["seq"]].tolist() for row in worst)
    assert worst[1]["outlier_score"] > answer["threshold"]


def test_a_cluster_that_returns_has_its_id_and_name_again(client):
    stream = Stream(client, half_life=200)
    stream.post(blobs([A, B], 1000)[0])
    a = nearest(stream, A)["id"]
    stream.call("PATCH", f"/clusters/{a}", {"name": "airport"})
    cursor = stream.get("/events", after="latest")["latest"]
    stream.post(blobs([B], 4000, seed=1)[0])
    assert [c["name"] for c in stream.get("/clusters")["clusters"]] == [None]
    inside.forget(client)
    stream.post(blobs([A, B], 1000, seed=2)[0])

    assert (nearest(stream, A)["id"], nearest(stream, A)["name"]) == (a, "airport")
    events = stream.get("/events", after=cursor, describe=True)["events"]
    told = [(e["type"], e["cluster"], e["name"]) for e in events]
    assert told == [("died", a, "airport"), ("born", a, "airport")]
    frames = stream.get("/history")["frames"]
    seen = [{c["id"]: c["name"] for c in frame["clusters"]}.get(a) for frame in frames]
    assert [name for name, _ in groupby(seen)][-3:] == ["airport", None, "airport"]
