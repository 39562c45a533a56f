import numpy as np
import pytest

from service.dashboard import drawing, past, scenes
from service.streams.read import sample
from tests.service.dashboard.pages import create, send, three_groups


def scene(client, **asked):
    return client.post("/dashboard/streams/s/scene", json=asked).raise_for_status().json()


def test_a_scene_agrees_with_the_api(client):
    points = np.vstack([three_groups(), [[90, 90]]])
    create(client, "s", [{"a": a, "b": b, "note": f"row {i}"} for i, (a, b) in enumerate(points)])
    found = scene(client, axes=[1, 0], describe=True)
    clusters = client.get("/v1/streams/s/clusters").json()["clusters"]
    rows = client.get("/v1/streams/s/points").json()["points"]

    assert found["points"]["x"] == points[:, 1].tolist()
    assert found["points"]["cluster"] == [row["cluster"] for row in rows]
    drawn = [(cluster["id"], cluster["y"]) for cluster in found["clusters"]]
    assert drawn == [(cluster["id"], cluster["center"][0]) for cluster in clusters] != []
    events = client.get("/v1/streams/s/events").json()["events"]
    assert found["events"] == [event | {"center": None} for event in events]  # it draws none
    [worst] = client.get("/v1/streams/s/outliers?limit=1").json()["outliers"]
    assert (found["outliers"][0]["caption"], found["outliers"][0]["why"]) == (
        "row 300",
        worst["why"],
    )
    for cluster in clusters:
        query = {"cluster": cluster["id"], "order": "central", "limit": 5}
        central = client.get("/v1/streams/s/points", params=query).json()["points"]
        portrait = found["portraits"][str(cluster["id"])]
        assert (portrait["members"], portrait["typical"]) == (central, central[0]["note"])


def test_a_cut_is_shown_as_it_would_be_made_and_changes_nothing(client):
    create(client, "s", three_groups())
    own = client.get("/v1/streams/s/clusters").json()
    revision = client.get("/dashboard/streams/s/revision").json()
    shown = scene(client, axes=[0, 1], cut={"n_clusters": 7})["points"]["cluster"]
    assert client.get("/dashboard/streams/s/revision").json() == revision
    assert client.get("/v1/streams/s/clusters").json() == own
    client.patch("/v1/streams/s", json={"denstream": {"n_clusters": 7}})
    assert shown == [row["cluster"] for row in client.get("/v1/streams/s/points").json()["points"]]
    assert len(set(shown) - {-1}) == 7


def test_the_past_is_drawn_from_the_history_even_without_its_points(client, monkeypatch):
    monkeypatch.setattr(past, "BANDS", 1)
    create(client, "s", three_groups(), half_life=200)
    labels = scene(client)["points"]["cluster"]
    send(client, "s", three_groups(3000) + 100)
    then = scene(client, at=300, describe=True)
    assert then["points"]["seq"] == list(range(300))
    assert np.mean(np.equal(then["points"]["cluster"], labels)) > 0.95
    assert not {c["id"] for c in then["clusters"]} & {c["id"] for c in scene(client)["clusters"]}

    frames = client.get("/v1/streams/s/history").json()["frames"]
    chosen = then["clusters"][-1]["id"]
    weights = client.get(f"/dashboard/streams/s/weights?cluster={chosen}").json()
    by_id = [{c["id"]: c["weight"] for c in frame["clusters"]} for frame in frames]
    bands = {band["id"]: band["weights"] for band in weights["bands"]}
    assert bands[chosen] == pytest.approx([frame.get(chosen, 0) for frame in by_id], abs=1e-3)
    totals = np.sum([*bands.values(), weights["others"]["weights"]], axis=0)
    assert totals == pytest.approx([sum(frame.values()) for frame in by_id], abs=1e-2)

    client.patch("/v1/streams/s", json={"retention": {"points": 10}})
    for view in ({}, {"islands": []}, {"axes": [0, 1]}):
        bare = scene(client, at=300, describe=True, **view)
        assert (bare["points"]["seq"], bare["portraits"], len(bare["clusters"])) == ([], {}, 3)


def test_an_export_of_the_present_is_the_apis_own_file(client):
    create(client, "s", [{"a": a, "b": b, "note": "=é"} for a, b in three_groups()])
    create(client, "words", [{"colour": "red"}])
    client.patch("/v1/streams/s/clusters/0", json={"name": "first"})
    for name, asked, query in [
        ("s", {"zone": "UTC"}, "names=true&zone=UTC"),
        ("s", {"model": "kmeans", "first": 7, "to": 90}, "names=true&model=kmeans&from=7&to=90"),
        ("s", {"cluster": 0}, "names=true&cluster=0"),
        ("words", {}, ""),
    ]:
        own = client.get(f"/v1/streams/{name}/points?{query}", headers={"Accept": "text/csv"})
        exported = client.post(f"/dashboard/streams/{name}/export", json=asked)
        assert exported.raise_for_status().text == own.text
    assert client.post("/dashboard/streams/words/export", json={"at": 1}).status_code == 409


def test_a_quiet_cluster_that_the_sample_misses_still_has_members(client, monkeypatch):
    monkeypatch.setattr(sample, "READ_PARTS", 2)
    rng, topics = np.random.default_rng(0), np.eye(256)
    for topic in (0, 0, 1, 0, 0):
        vectors = topics[topic] + rng.normal(0, 0.01, (140, 256))
        send(client, "s", [{"v": v, "text": f"topic {topic}"} for v in vectors.tolist()])
    described = client.get("/v1/streams/s/clusters?describe=true").json()["clusters"]
    assert [c["description"]["sampled"] > 0 for c in described] == [True, False]
    portraits = scene(client, last=100, describe=True)["portraits"].values()
    assert [(p["typical"], len(p["members"])) for p in portraits] == [
        ("topic 0", 5),
        ("topic 1", 5),
    ]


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
    assert first["window"]["to"] - first["window"]["from"] == 100 == len(first["points"]["x"])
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
        ([[1, 2]], {"cut": {"n_clusters": 0}}, 422),
        ([[1, 2]], {"islands": [[0, 1, 1, -1]]}, 422),
        ([{"colour": "red"}], {}, 409),
    ],
)
def test_a_view_that_the_stream_cannot_give_is_refused(client, points, asked, status):
    create(client, "s", points)
    assert client.post("/dashboard/streams/s/scene", json=asked).status_code == status
