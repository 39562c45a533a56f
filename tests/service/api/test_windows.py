"""Reading stored points back."""

import csv
import io
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from service.streams.log import entries
from service.streams.log import index as log_index
from tests.faults import inside
from tests.service.samples import Stream, blobs


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(log_index, "SEGMENT_BYTES", 300)
    monkeypatch.setattr(entries, "ENTRY_BYTES", 100)


def counting(client, count=100, **settings):
    """A stream whose point i has the value i and the time 1000 + i."""
    stream = Stream(client, **settings)
    stream.post([{"v": i, "time": 1000 + i} for i in range(count)])
    return stream


def values(stream, **window):
    return [row["v"] for row in stream.rows(**window)]


@pytest.mark.parametrize(
    ("window", "first", "to"),
    [
        ({}, 0, 100),
        ({"last": 7}, 93, 100),
        ({"last": 500}, 0, 100),
        ({"last": 0}, 100, 100),
        ({"from": 10, "to": 55}, 10, 55),
        ({"from": 95, "to": 500}, 95, 100),
        ({"from": 500}, 100, 100),
        ({"since": 1010, "until": "1970-01-01T00:17:30Z"}, 10, 50),
        ({"until": 1003.5}, 0, 4),
        ({"since": 5000}, 100, 100),
    ],
)
def test_a_window_says_what_it_covers(client, window, first, to):
    page = counting(client).get("/points", **window)
    assert [(row["seq"], row["v"]) for row in page["points"]] == [(i, i) for i in range(first, to)]
    assert (page["window"], page["next"]) == ({"from": first, "to": to, "dropped": 0}, None)


@pytest.mark.parametrize(
    "query",
    ["last=5&from=1", "from=9&to=2", "since=soon", "since=9&until=2", "fields=w", "lats=5"],
)
def test_a_bad_window_is_refused(client, query):
    counting(client).refusal("GET", f"/points?{query}")


def test_time_windows_find_late_points(client):
    times = np.random.default_rng(0).permutation(300)
    stream = Stream(client, columns={"time": "time"})
    stream.post([{"v": i, "time": time} for i, time in enumerate(times.tolist())])
    expected = np.flatnonzero((times >= 40) & (times < 70)).tolist()
    assert values(stream, since=40, until=70) == expected
    stream.call("PUT", "/windows/w", {"since": 40, "until": 70})
    assert [(row["seq"], row["v"]) for row in stream.rows(window="w")] == [(i, i) for i in expected]


@pytest.mark.parametrize("window", ["last=25", "since=1075&until=1100", "window=w"])
def test_pages_cover_a_window_once_while_points_arrive(client, window):
    stream, found = counting(client), []
    stream.call("PUT", "/windows/w", {"last": 25})
    path = f"{stream.path}/points?{window}&limit=10"
    while path:
        page = client.get(path).json()
        found.append([row["v"] for row in page["points"]])
        path = page["next"]
        stream.post({"v": -1, "time": 2000})
    assert found == [list(range(75, 85)), list(range(85, 95)), list(range(95, 100))]


def test_a_start_that_retention_dropped_is_an_error(client):
    stream = counting(client, retention={"points": 33})
    assert stream.get()["stored"] == {"from": 67, "to": 100}
    assert stream.get("/points")["window"] == {"from": 67, "to": 100, "dropped": 67}
    for window in ({"from": 67}, {"since": 1066.5}, {"last": 90}, {"until": 9999}):
        assert values(stream, **window) == list(range(67, 100))
    for query in ("from=66", "since=1066", "since=0", "to=5"):
        assert stream.refusal("GET", f"/points?{query}", status=410)["oldest"] == 67


def test_retention_by_bytes_keeps_about_that_many(client, monkeypatch):
    monkeypatch.setattr(entries, "ENTRY_BYTES", 10**6)
    stream = Stream(client, retention={"bytes": 80_000})
    for _ in range(5):
        stream.post(np.ones((700, 10)), labels="false")
    stored = stream.get()["stored"]
    assert 980 <= stored["to"] - stored["from"] <= 1000  # of 80 bytes each
    assert len(stream.rows()) == stored["to"] - stored["from"]


def test_a_pinned_window_outlives_retention(client):
    stream = counting(client, retention={"points": 100})
    assert stream.send("PUT", "/windows/early", {"to": 40}).status_code == 201
    assert stream.send("PUT", "/windows/early", {"to": 40}).status_code == 200
    stream.refusal("PUT", "/windows/early", {"to": 41}, 409)
    stream.post([{"v": -1, "time": 2000}] * 200)
    assert values(stream, window="early") == list(range(40))
    pin = stream.get("/windows/early")
    assert (pin["from"], pin["to"], pin["count"]) == (0, 40, 40)
    assert stream.get("/windows") == {"windows": [pin]}
    stream.call("DELETE", "/windows/early")
    for path in ("/windows/early", "/points?window=early"):
        assert stream.refusal("GET", path, status=404)["code"] == "window_not_found"


def test_typical_members_are_those_nearest_the_centre(client):
    points, _ = blobs([[0, 0], [9, 9]], 150)
    stream = Stream(client)
    stream.post([{"x": x, "id": i, "text": f"t{i}"} for i, x in enumerate(points.tolist())])
    cluster = stream.get("/clusters")["clusters"][1]
    order = np.argsort(np.linalg.norm(points - cluster["center"], axis=1))
    typical = stream.rows(cluster=cluster["id"], order="central", limit=5, fields="id,text")
    assert typical == [{"id": i, "text": f"t{i}"} for i in order[:5]]
    members = stream.rows(cluster=cluster["id"])
    assert members == [row for row in stream.rows() if row["cluster"] == cluster["id"]]
    assert len(members) > 140
    stream.refusal("GET", "/points?order=central")
    stream.refusal("GET", "/points?order=central&cluster=99", status=404)


@pytest.mark.parametrize(
    ("media_type", "read"),
    [
        ("application/vnd.apache.arrow.stream", lambda data: pa.ipc.open_stream(data).read_all()),
        (
            "application/vnd.apache.parquet",
            lambda data: pyarrow.parquet.read_table(io.BytesIO(data)),
        ),
    ],
)
def test_a_file_holds_the_same_rows_as_json(client, media_type, read):
    stream = Stream(client, missing="mean", features=["e", "v"])
    stream.post([{"e": [i, 0.1], "v": i, "id": i, "size": 1} for i in range(30)])
    stream.post({"e": [1, None], "text": "=é", "ok": True, "size": 2.5})
    response = stream.send("GET", "/points", headers={"Accept": media_type})
    assert read(response.content).to_pylist() == stream.rows()
    assert (response.headers["shoal-from"], response.headers["shoal-to"]) == ("0", "31")
    empty = stream.send("GET", "/points?last=0", headers={"Accept": media_type})
    assert read(empty.content).schema == read(response.content).schema


def test_csv_spreads_vectors_and_keeps_text_from_becoming_formulas(client):
    texts = ["=1+1", "+1", "-x", "@a", "\t=1", " =1", 'plain, "quoted"\nline']
    stream = Stream(client)
    stream.post([{"e": [-1.5, 0.1], "time": 5, "=head": text} for text in texts])
    response = stream.send("GET", "/points?fields=e,=head", headers={"Accept": "text/csv"})
    header, *rows = csv.reader(io.StringIO(response.text))
    assert header == ["e0", "e1", "'=head"]
    assert rows == [["-1.5", "0.1", "'" * (text != texts[-1]) + text] for text in texts]


def test_a_query_takes_a_zone_as_typed_and_fields_in_any_case(client):
    page = counting(client).send("GET", "/points?since=1970-01-01T02:18:18+02:00&fields=V").json()
    assert page["points"] == [{"v": 98}, {"v": 99}]


def test_a_windows_dates_are_read_in_the_streams_order(client):
    stream = Stream(client, dates="day_first")
    stream.post([{"v": 1, "time": "01/02/2026"}, {"v": 2, "time": "05/02/2026"}])
    assert values(stream, since="03/02/2026") == [2]


def test_a_pin_with_a_ttl_is_deleted_unasked_and_is_in_no_backup(client, monkeypatch):
    def pinned(name="s"):
        return [pin["name"] for pin in client.get(f"/v1/streams/{name}/windows").json()["windows"]]

    stream, start = counting(client, 10, retention={"points": 5}), time.time()
    for pin in ("brief?ttl=60", "kept", "longer?ttl=600"):
        stream.call("PUT", f"/windows/{pin}")
    assert stream.call("GET", "/windows/brief")["expires"] == pytest.approx(start + 60, abs=30)
    for pin, status in [("brief", 409), ("kept?ttl=60", 409), ("other?ttl=0", 422)]:
        stream.refusal("PUT", f"/windows/{pin}", status=status)
    client.post("/v1/restore?name=copy", content=client.get("/v1/streams/s/backup").content)
    assert pinned("copy") == ["kept"]

    for seconds, left in [(59, "brief kept longer"), (120, "kept longer"), (700, "kept")]:
        monkeypatch.setattr(time, "time", lambda now=start + seconds: now)
        client.portal.call(inside.services(client).eraser.do_chores)
        assert pinned() == left.split()
