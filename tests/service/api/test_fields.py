"""Features, roles, attributes, times and missing values."""

import time

import pytest

from tests.service.samples import Stream

NOON = 1772366400  # 2026-03-01T12:00:00Z


def centre(stream):
    (cluster,) = stream.get("/clusters", model="kmeans")["clusters"]
    return cluster["center"]


def test_numbers_are_features_and_the_rest_are_roles_or_attributes(client):
    stream = Stream(client)
    point = {"a": 40.7, "b": -74, "TS": NOON, "ID": 7, "Label": 2, "User ID": 5, "paid": True}
    stream.post(point | {"kind": "taxi", "tags": ["a"], "v": [1, 2]})
    about = stream.get()
    assert about["features"] == ["a", "b", "v0", "v1"]
    assert about["roles"] == {"id": "ID", "label": "Label", "time": "TS"}
    assert about["attributes"] == ["User ID", "paid", "kind", "tags"]
    assert about["clock"] == NOON
    extra = {"seq": 0, "cluster": -1, "kind": "taxi", "tags": ["a"], "v": [1, 2]}
    assert stream.rows() == [point | extra]


def test_features_are_matched_by_name_and_bare_arrays_by_position(client):
    stream = Stream(client)
    for point in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {" B": 2, "A": 1}, [1, 2]):
        stream.post(point)
    assert stream.rows(fields="a,b") == [{"a": 1, "b": 2}] * 4


def test_names_that_differ_only_in_case_stay_apart(client):
    stream = Stream(client)
    stream.post({"t": 1, "T": 2, "k": "a", "K": "b"})
    stream.post({"T": 4, "t": 3, "K": "d", "k": "c"})
    assert stream.rows(fields="t,T,k,K")[1] == {"t": 3, "T": 4, "k": "c", "K": "d"}


@pytest.mark.parametrize("later", [{"x": [3, 4]}, {"any": [3, 4]}, {"x0": 3, "x1": 4}])
def test_a_bare_array_is_a_vector_of_any_name(client, later):
    stream = Stream(client)
    stream.post([1, 2])
    stream.post(later)
    assert [row["x"] for row in stream.rows()] == [[1, 2], [3, 4]]


def test_a_new_field_is_an_attribute_unless_it_comes_in_place_of_a_feature(client):
    stream = Stream(client)
    stream.post({"a": 1, "temp": 2})
    stream.post({"a": 2, "temp": 3, "note": "fine", "rssi": -4})
    problem = stream.refuses([{"a": 3, "temp": 1}, {"a": 3, "tmep": 4}])
    assert (problem["row"], problem["field"], problem["code"]) == (1, "tmep", "invalid_point")
    assert "'temp'" in problem["detail"]
    assert "none of the features" in stream.refuses({"note": "alone"})["detail"]
    stream.post([{"a": 3, "rssi": -5}, {"a": 3, "temp": None, "volts": 3}])
    assert [row["rssi"] for row in stream.rows()] == [None, -4, -5, None]
    assert stream.get()["features"] == ["a", "temp"]


def test_declared_features_leave_other_numbers_as_attributes(client):
    stream = Stream(client, features=["b", "time"])
    stream.post({"a": 1, "b": 2, "time": 3})
    stream.post({"c": 4.5, "b": 5, "time": 6})
    about = stream.get()
    assert (about["features"], about["attributes"]) == (["b", "time"], ["a", "c"])
    assert stream.rows(fields="c") == [{"c": None}, {"c": 4.5}]


def test_a_declared_vector_takes_its_width_from_the_first_point(client):
    for name, first in [("named", {"e": [1, 2, 3]}), ("bare", [1, 2, 3])]:
        stream = Stream(client, name, features=["e"])
        stream.post(first)
        assert stream.get()["features"] == ["e0", "e1", "e2"]


def test_columns_move_a_role_or_turn_it_off(client):
    columns = {"time": "at", "weight": "n", "id": None}
    stream = Stream(client, columns=columns, kmeans={"k": 1}, half_life=None)
    stream.post([{"id": 0, "at": 5, "n": 99}, {"id": 10, "at": 6}])
    about = stream.get()
    assert (about["features"], about["roles"]) == (["id"], {"time": "at", "weight": "n"})
    assert centre(stream) == pytest.approx([0.1])
    for weight in (0, -1, "two", 1e300):
        assert stream.refuses({"id": 1, "at": 7, "n": weight})["field"] == "n"


def test_a_stream_with_no_numbers_has_windows_but_no_models(client):
    stream = Stream(client)
    answer = stream.post({"outlook": "sunny", "windy": False})
    assert answer == {"seq": 0, "cluster": None, "outlier_score": None, "kmeans": None}
    assert stream.rows(fields="outlook,windy") == [{"outlook": "sunny", "windy": False}]
    assert stream.refusal("GET", "/clusters", status=409)["code"] == "no_online_models"
    stream.refuses([1, 2])


def test_a_field_named_like_one_of_the_answer_keeps_its_values(client):
    stream = Stream(client)
    stream.post({"seq": 41, "cluster": "mine"})
    (row,) = stream.rows()
    assert (row["seq"], row["seq_"], row["cluster"], row["cluster_"]) == (0, 41, -1, "mine")


@pytest.mark.parametrize("blank", [{}, {"b": None}, {"b": " "}])
def test_a_missing_feature_follows_the_setting(client, blank):
    rows = [{"a": 1, "b": 2}, {"a": 3, "b": 6}, {"a": 8, **blank}]
    error, skip, mean = (
        Stream(client, missing, missing=missing, kmeans={"k": 1})
        for missing in ("error", "skip", "mean")
    )
    assert (error.refuses(rows)["row"], error.get()["seen"]) == (2, 0)
    answer = skip.post(rows)
    assert (answer["count"], answer["skipped"], centre(skip)) == (2, [2], [2, 4])
    assert skip.post(rows[2])["count"] == 0
    assert (mean.post(rows)["count"], centre(mean)) == (3, [4, 4])
    assert mean.rows()[2]["b"] is None


def test_a_mean_needs_a_value_first(client):
    stream = Stream(client, missing="mean", kmeans={"k": 1})
    assert "no earlier value" in stream.refuses([1, None])["detail"]
    stream.post([[1, None], [3, 5]])
    assert centre(stream) == [2, 5]


def test_text_in_a_feature_is_an_error_even_when_missing_values_are_skipped(client):
    stream = Stream(client, missing="skip")
    assert stream.refuses([{"a": "n/a"}, {"a": 1}, {"a": 2}])["field"] == "a"


@pytest.mark.parametrize(
    "spelling", ["2026-03-01T12:00:00Z", "2026-03-01T13:00:00+01:00", "2026-03-01 12:00", NOON]
)
def test_a_time_is_iso_8601_or_unix_seconds(client, spelling):
    stream = Stream(client)
    stream.post({"a": 1, "time": spelling})
    assert stream.get()["clock"] == NOON


def test_the_clock_is_the_greatest_time_and_a_late_point_enters_faded(client):
    stream = Stream(client, half_life="10s", denstream={"epsilon": 1})
    stream.post([{"a": 0, "time": -100}, {"a": 50, "time": -110}])
    assert stream.get()["clock"] == -100
    weights = [m["weight"] for m in stream.get("/micro-clusters")["micro_clusters"]]
    assert weights == pytest.approx([1, 0.5])


def test_a_wild_or_missing_time_is_refused(client):
    stream = Stream(client, half_life="1h")
    stream.post({"a": 1, "time": NOON})
    assert "a day ahead" in stream.refuses({"a": 1, "time": time.time() + 90_000})["detail"]
    for point in ({"a": 1}, [1], {"a": 1, "time": None}, {"a": 1, "time": "soon"}):
        assert stream.refuses(point)["field"] == "time"


def test_without_a_first_time_all_points_take_their_arrival(client):
    stream, before = Stream(client), time.time()
    stream.post({"a": 1})
    stream.post({"a": 1, "time": 5})
    assert all(before <= row["time"] <= time.time() for row in stream.rows())


def test_a_date_that_is_not_the_time_is_ambiguous_under_an_event_time_half_life(client):
    point = {"a": 1, "due": "2026-03-01T12:00:00Z"}
    assert "columns" in Stream(client, half_life="1h").refuses(point)["detail"]
    Stream(client, "counted").post(point)
    Stream(client, "arrival", half_life="1h", columns={"time": None}).post(point)


@pytest.mark.parametrize(
    ("settings", "point"),
    [
        ({}, {"lng": -74, "depth": 3, "Latitude": 40.5}),
        ({}, {"pickup_lon": -74, "pickup_lat": 40.5}),
        ({}, {"x_lon": -74, "y_lat": 40.5}),
        ({}, {"p": 40.5, "q": -74}),
        ({}, [40.5, -74]),
        ({"features": ["lon", "lat"]}, [-74, 40.5]),
    ],
)
def test_haversine_finds_latitude_and_longitude(client, settings, point):
    stream = Stream(client, metric="haversine", kmeans={"k": 1}, **settings)
    stream.post(point)
    stream.post(point)
    assert centre(stream) == pytest.approx([40.5, -74])


def test_points_that_a_metric_cannot_measure_are_refused(client):
    places = Stream(client, "places", metric="haversine")
    assert "features" in places.refuses({"a": 1, "b": 2, "c": 3})["detail"]
    assert places.refuses({"lat": 91, "lon": 0})["field"] == "lat"
    directions = Stream(client, "directions", metric="cosine", missing="mean")
    assert "zero vector" in directions.refuses([[1, 0], [0, 0]])["detail"]
    assert "zero vector" in directions.refuses([[1, 0], [0, None]])["detail"]


@pytest.mark.parametrize("missing", ["error", "skip", "mean"])
def test_a_batch_inside_an_object_is_not_a_point_with_missing_features(client, missing):
    stream = Stream(client, missing=missing)
    stream.post({"a": 1, "b": 2})
    assert "plain array" in stream.refuses({"points": [{"a": 3, "b": 4}]})["detail"]
