import numpy as np
import pytest

from service.dashboard import drawing, scenes
from tests.service.dashboard.pages import create, send, three_groups


def scene(client, **asked):
    return client.post("/dashboard/streams/s/scene", json=asked).raise_for_status().json()


def test_a_scene_agrees_with_the_api(client):
    points = np.vstack([three_groups(), [[90, 90]]])
    create(client, "s", [{"a": a, "b": b, "note": f"row {i}"} for i, (a, b) in enumerate(points)])
    found = scene(client, axes=[1, 0])
    clusters = client.get("/v1/streams/s/clusters").json()["clusters"]
    rows = client.get("/v1/streams/s/points").json()["points"]

    assert found["points"]["x"] == points[:, 1].tolist()
    assert found["points"]["cluster"] == [row["cluster"] for row in rows]
    assert found["clusters"]["id"] == [cluster["id"] for cluster in clusters] != []
    assert found["clusters"]["y"] == [cluster["center"][0] for cluster in clusters]
    events = client.get("/v1/streams/s/events").json()["events"]
    assert found["events"] == [event | {"center": None} for event in events]  # it draws none
    assert found["outliers"]["caption"][np.argmax(found["outliers"]["score"])] == "row 300"
    for cluster, typical in zip(clusters, found["clusters"]["typical"], strict=True):
        query = {"cluster": cluster["id"], "order": "central", "limit": 1}
        [central] = client.get("/v1/streams/s/points", params=query).json()["points"]
        assert found["points"]["caption"][typical] == central["note"]


def test_a_thinned_scene_keeps_its_points_as_the_window_moves_and_every_source(client, monkeypatch):
    monkeypatch.setattr(drawing, "DRAWN_POINTS", 50)
    create(client, "s", three_groups())
    before = scene(client, axes=[0, 1], last=150)["points"]["seq"]
    send(client, "s", three_groups(7))
    after = scene(client, axes=[0, 1], last=150)["points"]["seq"]
    assert [seq for seq in before if seq >= 157] == [seq for seq in after if seq < 300]
    assert np.bincount(np.array(after) % 3) == pytest.approx([50 / 3] * 3, abs=3)


def test_a_wide_stream_is_read_in_part_and_projected(client, monkeypatch):
    monkeypatch.setattr(scenes, "DRAWN_VALUES", 4000)
    create(client, "s", np.random.default_rng(0).integers(1, 99, (150, 40)), metric="cosine")
    first = scene(client, last=100_000)
    assert first["covered"] == 100 == len(first["points"]["x"])
    assert np.abs(first["points"]["x"]).max() < 1  # directions, as the centres are
    second = scene(client, last=100_000, plane=first["plane"])
    assert "plane" not in second
    assert second["points"]["y"] == pytest.approx(first["points"]["y"])


def test_missing_values_are_drawn_where_they_were_learnt(client):
    create(client, "s", [[1, 2], [3, 6], [5, None]], missing="mean")
    assert scene(client, axes=[-1, 1])["points"]["y"] == [2, 6, 4]


def test_a_sample_covers_a_pinned_window(client):
    create(client, "s", three_groups())
    client.put("/v1/streams/s/windows/w", json={"from": 10, "to": 13})
    asked = {"window": {"name": "w"}, "axes": [-1, 0]}
    points = client.post("/dashboard/streams/s/sample", json=asked).json()["points"]
    assert points["seq"] == points["x"] == [10, 11, 12]


@pytest.mark.parametrize(
    ("points", "asked", "status"),
    [
        ([[1, 2]], {"axes": [0, 2]}, 422),
        ([[1]], {}, 422),
        ([[1, 2]], {"last": 10**9}, 422),
        ([{"colour": "red"}], {}, 409),
    ],
)
def test_a_view_that_the_stream_cannot_give_is_refused(client, points, asked, status):
    create(client, "s", points)
    assert client.post("/dashboard/streams/s/scene", json=asked).status_code == status
