"""The clusters of the past, what events remember, and places as GeoJSON."""

import numpy as np
import pytest
from scipy.spatial import Delaunay

from shoal import limits
from tests.faults import inside
from tests.service.samples import Stream, blobs

AIRPORT, THEATRE, PARK = [40.64, -73.78], [40.76, -73.98], [40.66, -73.97]
MIDNIGHT, DAY = 1_700_006_400, 86_400  # 2023-11-15
GEOJSON = {"Accept": "application/geo+json"}


def rides(day, spots, each=600, spread=0.001):
    places = blobs(spots, each, spread, seed=day)[0].tolist()
    times = MIDNIGHT + DAY * (day + np.arange(len(places)) / len(places))
    return [
        {"lat": a, "lon": b, "time": t} for (a, b), t in zip(places, times.tolist(), strict=True)
    ]


def spots(answer, least=20):
    heavy = [c["center"] for c in answer["clusters"] if c["weight"] > least]
    return sorted(np.round(heavy, 2).tolist())


def test_a_backfill_gets_the_history_of_its_event_times(client):
    stream = Stream(client, half_life="3h")
    stream.post(rides(0, [AIRPORT, THEATRE]) + rides(1, [AIRPORT, PARK]) + rides(2, [THEATRE]))
    then = stream.get("/clusters", at="2023-11-16T20:00:00+00:00")
    assert spots(then) == [AIRPORT, PARK]
    assert 0 <= MIDNIGHT + DAY + 20 * 3600 - then["time"] < 3600
    assert spots(stream.get("/clusters", at=MIDNIGHT + 8 * 3600)) == [AIRPORT, THEATRE]
    assert (
        stream.get("/clusters", at="2030-01-01")["clusters"] == stream.get("/clusters")["clusters"]
    )

    frames = stream.get("/history", since="2023-11-16", until=then["time"] + 1)["frames"]
    assert (frames[-1]["seq"] + 1, frames[-1]["time"]) == (then["seen"], then["time"])
    assert 0 <= frames[0]["time"] - MIDNIGHT - DAY < 3600
    park = next(c for c in then["clusters"] if round(c["center"][0], 2) == PARK[0])
    weights = [c["weight"] for frame in frames for c in frame["clusters"] if c["id"] == park["id"]]
    assert weights[-1] == park["weight"] > 4 * weights[0]

    before = stream.get("/history")
    inside.snapshot(client)
    inside.forget(client)
    assert stream.get("/history") == before


def test_so_does_one_whose_half_life_counts_points(client):
    stream = Stream(client)
    stream.post(rides(0, [AIRPORT, THEATRE]) + rides(1, [PARK]) + rides(2, [THEATRE]))
    assert spots(stream.get("/clusters", at="2023-11-16T00:00")) == [AIRPORT, THEATRE]
    assert spots(stream.get("/clusters", at="2023-11-16T12:00")) == [AIRPORT, PARK, THEATRE]


def test_what_the_history_cannot_answer_is_refused(client):
    stream = Stream(client)
    stream.post([{"x": x, "time": 1000 + x} for x in range(100)])
    assert stream.refusal("GET", "/clusters?at=5", status=404)["code"] == "no_frame"
    for query in ("at=teatime", "at=2000&model=kmeans", "at=2000&describe=true"):
        stream.refusal("GET", f"/clusters?{query}")
    stream.refusal("GET", "/history?since=9&until=1")
    stream.refusal("GET", "/clusters", status=406, headers=GEOJSON)


def test_events_carry_the_names_and_centres_that_their_clusters_had(client, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_CENTER_BYTES", 2 * 16)
    stream = Stream(client, half_life="1h")
    airport = stream.post(rides(0, [AIRPORT]))["cluster"][-1]
    stream.call("PATCH", f"/clusters/{airport}", {"name": "JFK"})
    stream.post(rides(1, [PARK]))
    *old, born, died = stream.get("/events", describe=True)["events"]
    assert (died["type"], died["name"], died["typical"]) == ("died", "JFK", None)
    assert (born["type"], born["name"]) == ("born", None)
    assert [*born["center"], *died["center"]] == pytest.approx(PARK + AIRPORT, abs=0.002)
    assert [born["typical"]["lat"], born["typical"]["lon"]] == pytest.approx(PARK, abs=0.002)
    assert {event["center"] for event in old} == {None}
    # A frame from before the naming takes the name, which is kept in case the cluster returns.
    assert stream.get("/clusters", at=MIDNIGHT + DAY / 2)["clusters"][0]["name"] == "JFK"
    assert stream.get("/clusters", at=MIDNIGHT + DAY + 3600 * 2)["clusters"][0]["name"] == "JFK"


@pytest.mark.parametrize("at", ["", "?at=2030-01-01"])
@pytest.mark.parametrize("middle", [-73.78, 180])
def test_an_outline_encloses_its_cluster_even_across_the_antimeridian(client, middle, at):
    rows, stream = rides(0, [[40.64, middle]], spread=0.01), Stream(client)
    for row in rows:
        row["lon"] = (row["lon"] + 180) % 360 - 180
    stream.post(rows)
    response = stream.send("GET", f"/clusters{at}", headers=GEOJSON)
    assert response.headers["content-type"] == GEOJSON["Accept"]
    center, outline = response.json()["features"]
    (cluster,) = stream.get("/clusters")["clusters"]
    assert center["geometry"] == {"type": "Point", "coordinates": cluster["center"][::-1]}
    assert outline["properties"] == center["properties"] | {"kind": "outline"}
    assert outline["geometry"]["type"] == ("MultiPolygon" if middle == 180 else "Polygon")

    coordinates = outline["geometry"]["coordinates"]
    rings = [np.array(ring) for (ring,) in (coordinates if middle == 180 else [coordinates])]
    places = [(row["lon"], row["lat"]) for row in rows]
    assert sum(np.mean(Delaunay(ring).find_simplex(places) >= 0) for ring in rings) > 0.85
    for x, y in (ring.T for ring in rings):
        assert (x[0], y[0]) == (x[-1], y[-1])
        assert np.abs(x).max() <= 180
        assert 0 < (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 < 0.1**2  # counterclockwise, and snug


def test_a_time_zone_slip_does_not_date_the_history(client):
    rows, stream = rides(0, [AIRPORT, THEATRE]), Stream(client)
    rows[700]["time"] += 8 * 3600
    stream.post(rows[:701])
    inside.snapshot(client)
    inside.forget(client)
    assert stream.get()["clock"] == rows[699]["time"]
    stream.post(rows[701:])
    later = [frame for frame in stream.get("/history")["frames"] if frame["seq"] > 700]
    assert len(later) > 3
    assert [frame["time"] for frame in later] == [rows[frame["seq"]]["time"] for frame in later]


def test_an_empty_time_is_called_that(client):
    stream = Stream(client)
    stream.post([1.5, 2.5])
    for query in ("/clusters?at=", "/history?since=", "/points?until=%20"):
        assert " is empty" in stream.refusal("GET", query)["detail"]


@pytest.mark.parametrize("half_life", ["15m", 1000])
def test_a_first_point_far_ahead_dates_nothing(client, half_life):
    start = 1_700_000_000
    rows = [{"time": start + i, "x": 20 * (i % 2) + i % 7 / 10} for i in range(700)]
    rows[0]["time"] += 8 * 3600
    whole, single = (Stream(client, name, half_life=half_life) for name in "ab")
    whole.post(rows)
    for part in (rows[:1], rows[1:2], rows[2:3], rows[3:]):
        single.post(part)
        single.get("/clusters")
    for stream in (whole, single):
        assert stream.get()["clock"] == start + 699
        times = [frame["time"] for frame in stream.get("/history")["frames"]]
        assert (times, times[-1]) == (sorted(times), start + 699)
        assert sum(c["weight"] for c in stream.get("/clusters")["clusters"]) > 500
