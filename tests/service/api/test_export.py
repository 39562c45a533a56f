"""Points with their clusters' names and readable times."""

import csv
import io

import numpy as np

from shoal.points.times import EARLIEST
from tests.service.samples import Stream

WINTER, SUMMER = 1_767_225_600, 1_782_864_000.25  # 1 January and 1 July 2026, in UTC


def test_names_are_those_of_the_model_asked_for_and_times_are_read_back(client):
    stream = Stream(client)
    stream.call("PUT", "", {"kmeans": {"k": 2}})
    points = np.random.default_rng(0).normal(0, 0.1, 100) + np.tile([0, 9], 50)
    times = np.repeat([WINTER, SUMMER], 50).tolist()
    stream.post([{"time": t, "a": a} for t, a in zip(times, points.tolist(), strict=True)])
    first = client.get("/v1/streams/s/points?model=kmeans").json()["points"][0]["cluster"]
    client.patch(f"/v1/streams/s/clusters/{first}?model=kmeans", json={"name": "=low"})

    path = "/v1/streams/s/points?model=kmeans&names=true&zone=Europe/Berlin"
    text = client.get(path, headers={"Accept": "text/csv"}).text
    head, *rows = csv.reader(io.StringIO(text))
    assert head == ["seq", "cluster", "cluster_name", "time", "a"]
    assert [row[2] for row in rows] == ["'=low", ""] * 50
    assert rows[0][3] == "2026-01-01 01:00:00+01:00"
    assert rows[-1][3] == "2026-07-01 02:00:00.250000+02:00"
    assert client.get(f"{path}&fields=a").json()["points"][0]["cluster_name"] == "=low"

    client.post("/v1/streams/back/points", content=text, headers={"Content-Type": "text/csv"})
    back = client.get("/v1/streams/back/points").json()["points"]
    assert ([p["time"] for p in back], list(back[0])) == (times, ["seq", "cluster", "time", "a"])
    text = client.get("/v1/streams/s/points?zone=UTC", headers={"Accept": "text/csv"}).text
    preview = client.post("/v1/preview", content=text, headers={"Content-Type": "text/csv"}).json()
    assert [column["name"] for column in preview["columns"]] == ["a", "time"]


def test_an_unknown_zone_is_refused_and_the_earliest_time_is_written(client):
    Stream(client).post({"time": EARLIEST, "a": 1})
    for zone in ("America", "../UTC", ""):
        assert "not a time zone" in client.get(f"/v1/streams/s/points?zone={zone}").json()["detail"]
    (point,) = client.get("/v1/streams/s/points?zone=America/Lima").json()["points"]
    assert point["time"].startswith("0001-01-0")
