"""What a stream chose and why, and the preview of it."""

import json

from tests.service.samples import Stream

ROWS = [
    {
        "TripNo": 7 * i,
        "day": f"2026-03-{1 + i % 28:02}",
        "a": i % 11 + 0.5,
        "b": i % 13,
        "paid": i % 2,
    }
    for i in range(40)
]


def test_a_preview_says_what_a_stream_then_chooses_and_stores_nothing(client):
    rows = [*ROWS, ROWS[0] | {"TripNo": 1, "b": None}, ROWS[0] | {"TripNo": 2, "a": "oops"}]
    preview = client.post("/v1/preview", json=rows).json()
    assert client.get("/v1/streams").json()["streams"] == []
    assert [preview[name] for name in ("rows", "filled", "bad")] == [42, 1, 1]
    assert [(bad["row"], bad["field"]) for bad in preview["bad_rows"]] == [(41, "a")]
    assert {c["name"]: (c["role"], c["reason"]) for c in preview["columns"]} == {
        "a": ("feature", "it holds measurements"),
        "b": ("feature", "it holds measurements"),
        "TripNo": ("id", "it is a key that never repeats"),
        "day": ("time", "it holds dates"),
        "paid": ("attribute", "it holds a flag, beside measurements"),
    }
    stream = Stream(client)
    assert stream.post(rows, bad_rows="skip", labels=False)["filled"] == 1
    assert stream.rows()[40]["b"] is None
    about = stream.get()
    assert all(about[name] == preview[name] for name in ("columns", "metric", "features", "roles"))


def test_a_preview_takes_settings(client):
    def preview(settings):
        return client.post("/v1/preview", json=ROWS, params={"settings": json.dumps(settings)})

    assert preview({"features": ["paid"]}).json()["features"] == ["paid"]
    assert preview({"metric": "taxicab"}).status_code == 422


def test_a_replay_keeps_the_choices_though_its_window_is_too_short_to_show_them(client):
    Stream(client).post(ROWS)
    again = Stream(client, "again", source={"stream": "s", "window": {"last": 3}}).get()
    assert (again["features"], again["roles"]) == (["a", "b"], {"id": "TripNo", "time": "day"})


def test_asking_for_the_metric_that_was_chosen_is_no_conflict(client):
    stream = Stream(client)
    stream.post({"lon": 2, "lat": 1})
    assert stream.call("PUT", "", {"metric": "haversine"})["metric"] == "haversine"
    stream.refusal("PUT", "", {"metric": "euclidean"}, 409)


def test_a_later_point_may_lack_a_time_that_was_only_guessed(client):
    stream = Stream(client)
    stream.post({"a": 1, "created": "2026-03-01"})
    assert stream.post({"a": 2})["seq"] == 1
    assert stream.refuses({"a": 3, "created": "2026-13-45"})["field"] == "created"
