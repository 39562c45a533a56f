"""An upload makes a stream with its points, or makes nothing."""

import json

import pytest
from starlette.requests import Request

CSV = {"Content-Type": "text/csv"}


def upload(client, body, bad_rows="error", **settings):
    params = {"settings": json.dumps(settings), "bad_rows": bad_rows}
    return client.post("/v1/streams/s/upload", params=params, content=body, headers=CSV)


def stored(client):
    """How many streams and drafts there are."""
    return client.portal.call(client.app_state["services"].store.count)


def test_an_upload_creates_the_stream_and_never_adds_to_one(client):
    made = upload(client, "a,b\n1,2\n3,\nx,6\n7,8\n", "skip", half_life=50)
    answer = {name: made.json()[name] for name in ("count", "filled", "skipped")}
    assert (made.status_code, answer) == (201, {"count": 3, "filled": 1, "skipped": [2]})
    assert upload(client, "a,b\n1,2\n").json()["code"] == "stream_exists"
    stream = client.get("/v1/streams/s").json()
    assert (stream["seen"], stream["settings"]["half_life"]) == (3, 50)


@pytest.mark.parametrize(
    ("bad_rows", "settings", "cause"),
    [
        ("error", {}, "latitude"),
        ("skip", {}, "Every row would be skipped"),
        ("skip", {"source": {"stream": "other"}}, "leave out source"),
    ],
)
def test_a_refused_upload_leaves_nothing(client, bad_rows, settings, cause):
    refused = upload(client, "lat,lon\n91,2\n95,3\n", bad_rows, metric="haversine", **settings)
    assert (refused.status_code, cause in refused.json()["detail"]) == (422, True)
    assert stored(client) == 0


def test_an_upload_whose_sender_has_gone_leaves_nothing(client, monkeypatch):
    async def gone(request):
        return True

    monkeypatch.setattr(Request, "is_disconnected", gone)
    upload(client, "a,b\n1,2\n")
    assert stored(client) == 0


def test_the_preview_shows_values_and_numbers_rows_as_a_spreadsheet_does(client):
    body = 'Sales\n\nnote,a,b\n"two\nlines",1,2\n\nok,1,4.5\n"x\ny",oops,6\nok,7,\nok,8,bad\n'
    preview = client.post("/v1/preview", content=body + "ok,9.5,9\n" * 20, headers=CSV).json()
    assert [(bad["row"], bad["sheet_row"]) for bad in preview["bad_rows"]] == [(2, 7), (4, 9)]
    assert preview["fields"] == [
        {"name": "note", "kind": "other", "examples": ["two\nlines", "ok", "x\ny"]},
        {"name": "a", "kind": "number", "examples": ["1", "7", "8", "9.5"]},
        {"name": "b", "kind": "number", "examples": ["2", "4.5", "6", "9"]},
    ]
