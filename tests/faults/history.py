"""A stream that uses all that can be stored, and the check that it has come through whole."""

from tests.service.samples import Stream

SETTINGS = {
    "features": ["x", "y"],
    "columns": {"weight": "n"},
    "missing": "mean",
    "half_life": "1h",
    "kmeans": {"k": 2},
    "denstream": {"epsilon": 1, "link": "epsilon"},
}
START = 1_700_000_000


def rows(first, count):
    """Two blobs. Each field is a plain function of the seq, and one x in fifty is missing."""
    return [
        {
            "id": f"p{seq}",
            "time": START + seq,
            "x": None if seq % 50 == 49 else 20.0 * (seq % 2) + seq % 7 / 10,
            "y": 5 + seq % 5 / 10,
            "n": 1.0 + seq % 3,
            "kind": ["tea", "café"][seq % 2],
        }
        for seq in range(first, first + count)
    ]


def post(stream, first):
    key = {"Idempotency-Key": f"from {first}"}
    return stream.call("POST", "/points", rows(first, 40), headers=key)


def live(client, name="s", midway=lambda: None):
    """200 points under keys, a pinned window, a named cluster and changed settings."""
    stream = Stream(client, name, **SETTINGS)
    for first in range(0, 200, 40):
        post(stream, first)
        if first == 40:
            stream.call("PUT", "/windows/early", {"from": 10, "to": 30})
            left = min(stream.get("/clusters")["clusters"], key=lambda c: c["center"])
            stream.call("PATCH", f"/clusters/{left['id']}", {"name": "left"})
            stream.call("PATCH", "", {"half_life": "2h", "retention": {"points": 60}})
        if first in (80, 120):
            midway()
    return stream


def check(stream):
    """Holds for a stream that `live` made, in any version of Shoal. Adds points to it."""
    about = stream.get()
    assert (about["seen"], about["clock"]) == (200, START + 199)
    assert (about["stored"], about["settings"]["half_life"]) == ({"from": 140, "to": 200}, "2h")
    for stored, sent in (
        (stream.rows(), rows(140, 60)),
        (stream.rows(window="early"), rows(10, 20)),
    ):
        for name in ("id", "x", "y", "n", "kind"):
            assert [row[name] for row in stored] == [row[name] for row in sent]
    left, right = _heaviest(stream)
    assert (left["name"], round(left["center"][0]), round(right["center"][0])) == ("left", 0, 20)
    born = {e["cluster"] for e in stream.get("/events")["events"] if e["type"] == "born"}
    assert {left["id"], right["id"]} <= born
    assert post(stream, 40) == {"seq": 40, "count": 40, "duplicate": True}
    assert stream.send("PUT", "", SETTINGS).status_code == 200
    answer = post(stream, 200)
    assert (answer["seq"], answer["cluster"][:2]) == (200, [left["id"], right["id"]])


def _heaviest(stream):
    clusters = sorted(stream.get("/clusters")["clusters"], key=lambda cluster: cluster["weight"])
    return sorted(clusters[-2:], key=lambda cluster: cluster["center"])
