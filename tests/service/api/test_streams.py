"""Creating, changing, replaying and deleting streams."""

import numpy as np
import pytest

from tests.service.samples import Stream, blobs


def test_put_creates_once(client):
    stream, settings = Stream(client), {"half_life": "15m", "denstream": {"t_max": "1h"}}
    assert stream.send("PUT", "", settings).status_code == 201
    assert stream.send("PUT", "", settings).status_code == 200
    assert stream.send("PUT", "", stream.get()["settings"]).status_code == 200
    assert "metric" in stream.refusal("PUT", "", settings | {"metric": "cosine"}, 409)["detail"]
    assert stream.get("/clusters") == {
        "seen": 0,
        "features": [],
        "status": "warming_up",
        "stale": False,
        "clusters": [],
    }


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"halflife": 5}, "halflife: there is no such key"),
        ({"denstream": {"eps": 1}}, "denstream.eps"),
        ({"denstream": {"beta": 0.5, "mu": 2}}, "beta * mu"),
        ({"denstream": {"t_max": "1h"}}, "t_max has the half-life's unit"),
        ({"half_life": "soon"}, '"15m"'),
        ({"half_life": "0s"}, "half_life"),
        ({"half_life": True}, "half_life"),
        ({"kmeans": {"k": True}}, "kmeans.k"),
        ({"metric": "cosine", "scale": "standard"}, "never scaled"),
        ({"features": ["a", "a"]}, "twice"),
        ({"features": ["a"], "columns": {"time": "a"}}, "twice"),
        ({"columns": {"colour": "a"}}, "columns"),
        ({"retention": {"points": 0}}, "retention.points"),
        ('{"half_life": NaN}', "half_life"),
    ],
)
def test_bad_settings_are_refused_with_the_rule(client, settings, words):
    stream = Stream(client)
    assert words in stream.refusal("PUT", "", settings)["detail"]
    stream.refusal("GET", "", status=404)


@pytest.mark.parametrize("name", ["a b", "{a}", ".hidden", "a" * 129, "a%0A"])
def test_a_bad_name_is_refused(client, name):
    assert "128 letters" in Stream(client, name).refuses([1])["detail"]


def test_streams_are_listed_and_deleted(client):
    a, b = Stream(client, "a"), Stream(client, "b")
    b.post([[1], [2]])
    a.post([1])
    listed = [{"name": "a", "seen": 1}, {"name": "b", "seen": 2}]
    assert client.get("/v1/streams").json() == {"streams": listed}
    a.call("DELETE", "")
    assert a.refusal("DELETE", "", status=404)["code"] == "stream_not_found"
    assert a.post({"other": 1, "fields": 2})["seq"] == 0


def test_auto_scaling_is_for_named_columns_of_unlike_spread(client):
    points = np.random.default_rng(0).normal([40, 50_000], [10, 20_000], (600, 2))
    named = [{"age": age, "income": income} for age, income in points.tolist()]
    for name, body, settings, method in [
        ("named", named, {}, "standard"),
        ("vector", points, {}, "none"),
        ("epsilon", named, {"denstream": {"epsilon": 5000}}, "none"),
        ("minmax", points, {"scale": "minmax"}, "minmax"),
    ]:
        stream = Stream(client, name, kmeans={"k": 1}, **settings)
        stream.post(body)
        assert stream.get()["scaling"]["method"] == method
        (cluster,) = stream.get("/clusters", model="kmeans")["clusters"]
        assert cluster["center"] == pytest.approx(points.mean(axis=0), rel=0.02)


def test_patch_changes_the_half_life_and_keeps_ids(client):
    stream = Stream(client, half_life=5000)
    stream.post(blobs([[0, 0], [9, 9]], 1000)[0])
    before = stream.get("/clusters")["clusters"]
    assert stream.call("PATCH", "", {"half_life": 200})["settings"]["half_life"] == 200
    stream.post(blobs([[0, 0], [9, 9]], 1000, seed=1)[0])
    after = stream.get("/clusters")["clusters"]
    assert [c["id"] for c in after] == [c["id"] for c in before]
    # Lone points are deleted at t_max, 2.5 half-lives, and take up to 18% of the weight along.
    assert 0.75 < sum(c["weight"] for c in after) / (200 / np.log(2)) < 1.01
    assert "points and time" in stream.refusal("PATCH", "", {"half_life": "5m"})["detail"]
    stream.refusal("PATCH", "", {"metric": "cosine"})


def test_patch_changes_only_the_retention_that_it_names(client):
    stream = Stream(client, retention={"bytes": 10**6})
    stream.post([[i] for i in range(10)])
    about = stream.call("PATCH", "", {"retention": {"points": 4}})
    assert about["settings"]["retention"] == {"points": 4, "bytes": 10**6, "age": None}
    assert about["stored"] == {"from": 6, "to": 10}
    assert stream.call("PATCH", "", {"retention": {"points": 99}})["stored"]["from"] == 6


def test_a_replay_equals_sending_the_same_points(client):
    points, truth = blobs([[0, 0], [9, 9]], 150)
    rows = [
        {"a": a, "b": b, "at": 10.0 * i, "n": 1 + i % 3, "label": label}
        for i, ((a, b), label) in enumerate(zip(points.tolist(), truth.tolist(), strict=True))
    ]
    columns, tried = {"time": "at", "weight": "n"}, {"half_life": "10m", "denstream": {"mu": 9}}
    Stream(client, "source", columns=columns).post(rows)
    direct = Stream(client, "direct", columns=columns, **tried)
    direct.post(rows[100:])
    settings = {"source": {"stream": "source", "window": {"from": 100}}, **tried}
    replay = Stream(client, "replay", **settings)
    assert replay.get("/micro-clusters") == direct.get("/micro-clusters")
    assert replay.rows() == direct.rows()
    assert replay.send("PUT", "", settings).status_code == 200


def test_a_replay_keeps_arrival_times_and_takes_more_points(client):
    source = Stream(client, "source")
    source.post([[1, 2], [3, 4]])
    replay = Stream(client, "replay", source={"stream": "source"})
    assert replay.rows() == source.rows()
    assert replay.post([5, 6])["seq"] == 2


def test_a_replay_that_fails_leaves_no_stream(client):
    Stream(client, "source").post([[1, 1], [0, 0]])
    replay = Stream(client, "replay")
    problem = replay.refusal("PUT", "", {"source": {"stream": "source"}, "metric": "cosine"})
    assert "zero vector" in problem["detail"]
    replay.refusal("PUT", "", {"source": {"stream": "absent"}}, 404)
    replay.refusal("GET", "", status=404)


def test_a_replay_keeps_the_features_and_times_that_the_first_point_fixed(client):
    source = Stream(client, "source", missing="mean", columns={"weight": "n"})
    source.post({"a": 1, "b": 2, "size": "large", "n": 2})
    source.post([{"a": 3, "size": 7, "time": "noon"}, {"a": 4, "b": 5, "size": 8}])
    later = {"stream": "source", "window": {"from": 1}}
    for name, columns, features in [
        ("same", {}, ["a", "b"]),
        ("unweighted", {"weight": None}, ["a", "b"]),
        ("reweighted", {"weight": "a"}, ["b"]),
    ]:
        replay = Stream(client, name, source=later, columns=columns)
        assert (replay.get()["features"], replay.get()["seen"]) == (features, 2)
        assert replay.send("PUT", "", {"source": later, "columns": columns}).status_code == 200


def test_a_replay_can_pick_values_of_a_vector(client):
    Stream(client, "source").post([[1, 2, 3], [4, 5, 6]])
    replay = Stream(client, "replay", source={"stream": "source"}, features=["x2"])
    assert replay.get()["features"] == ["x2"]
    assert [row["x2"] for row in replay.rows()] == [3, 6]


@pytest.mark.parametrize(
    ("settings", "detail"),
    [
        ({"half_life": 0}, "half_life: Input should be greater than 0."),
        ({"metric": "cosine", "scale": "minmax"}, "the cosine metric is never scaled"),
    ],
)
def test_a_bad_setting_is_explained_once(client, settings, detail):
    assert Stream(client).refusal("PUT", "", settings)["detail"].startswith(detail)


def test_a_replay_under_haversine_keeps_only_the_coordinates(client):
    Stream(client, "source").post({"speed": 30, "lon": -74, "lat": 40.7})
    settings = {"source": {"stream": "source"}, "metric": "haversine"}
    replay = Stream(client, "replay", **settings)
    assert (replay.get()["features"], replay.get()["attributes"]) == (["lat", "lon"], ["speed"])
    assert replay.send("PUT", "", settings).status_code == 200
