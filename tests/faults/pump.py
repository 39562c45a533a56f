"""A timed and scaled stream with two faults, and the check that it has come through whole.

The check holds it to what was sent and to what its writer was told, so it asks nothing of how a
later version would cluster or score the same points.
"""

from tests.faults import inside
from tests.service.samples import Stream

SETTINGS = {"half_life": "2h", "denstream": {"max_micro_clusters": 40}, "kmeans": {"k": 2}}
START, BATCH, SAVED, SEEN = 1_700_000_000, 100, 800, 803
FAULTS = range(500, 530), range(780, SEEN)
ERASED = 20, 450, 510  # in the pinned window, the log and an incident


def rows(first, to):
    """Two modes. Each field is a plain function of the seq. Each fault is worse than the last."""
    return [
        {
            "id": f"r{seq}",
            "time": START + 10 * seq,
            "rpm": 900.5 + 2000 * (seq % 2) + seq * 37 % 101,
            "bar": 3 + 4 * (seq % 2) + seq * 29 % 53 / 200,
            "amps": 2 + seq * 17 % 43 / 100 + 5 * (seq in FAULTS[0]) - 50 * (seq in FAULTS[1]),
            "shift": ["day", "nuit d'été"][seq // 50 % 2],
        }
        for seq in range(first, to)
    ]


def post(stream, first, to):
    """The first batch goes under a key, and the others under a producer's sequence."""
    marks = {"Shoal-Producer": "plc-7", "Shoal-Sequence": str(first)}
    headers = marks if first else {"Idempotency-Key": "first"}
    return stream.send("POST", "/points?labels=false", rows(first, to), headers=headers)


def live(client):
    """An erasure, a snapshot within an open incident, then a name and points. Returns answers."""
    stream = Stream(client, "pump", **SETTINGS)
    for first in range(0, SAVED, BATCH):
        post(stream, first, first + BATCH).raise_for_status()
        if first == 300:
            stream.call("PUT", "/windows/start-up", {"from": 5, "to": 45})
            stream.call("PATCH", "", {"retention": {"points": 400}})
            _name(stream, min, "low load")
    assert stream.call("DELETE", "/points", {"ids": [f"r{seq}" for seq in ERASED]})["erased"] == 3
    told = {"clusters": stream.get("/clusters"), "history": stream.get("/history")}
    told |= {"outliers": stream.get("/outliers", to=SAVED), "events": stream.get("/events")}
    inside.snapshot(client)
    _name(stream, max, "full load ⚙")
    post(stream, SAVED, SEEN).raise_for_status()
    assert _view(stream, lambda s: s.observers.history.frames[-1].seen) == SAVED, "no regrouping"
    return told | {"incidents": stream.get("/incidents"), "names": _names(stream)}


def check(stream, told):
    """Holds for a stream that `live` made, in any version of Shoal. Adds points to it."""
    assert _names(stream) == told["names"]  # first, since reading the clusters regroups them
    assert sorted(told["names"].values()) == ["full load ⚙", "low load"]
    about = stream.get()
    assert (about["seen"], about["clock"]) == (SEEN, START + 10 * (SEEN - 1))
    assert (about["stored"], about["settings"]["half_life"]) == ({"from": 403, "to": SEEN}, "2h")
    assert (about["features"], about["scaling"]["method"]) == (["rpm", "bar", "amps"], "standard")
    assert _like(stream.rows(), sent := _kept(403, SEEN)) == sent
    assert _like(stream.rows(window="start-up"), sent := _kept(5, 45)) == sent

    before = told["events"]["events"]
    assert _like(stream.get("/events")["events"][: len(before)], before) == before
    before = _weights(told["history"])
    assert _weights(stream.get("/history"))[: len(before)] == before
    then = stream.get("/clusters", at=START + 10 * (SAVED - 1))["clusters"]
    before = [c if c["name"] else _without(c, "name") for c in told["clusters"]["clusters"]]
    assert _like(then, before) == before
    before = [_without(row, "cluster") for row in told["outliers"]["outliers"]]
    assert _like(stream.get("/outliers", to=SAVED)["outliers"], before) == before

    ended, going = stream.get("/incidents")["incidents"]
    assert _like([ended], before := told["incidents"]["incidents"][:1]) == before
    assert (ended["from"], ended["to"], ended["why"][0]["feature"]) == (500, 530, "amps")
    assert (going["n"], going["from"], going["to"], going["outliers"]) == (2, 780, None, 23)

    assert post(stream, 0, BATCH).json() == {"seq": 0, "count": BATCH, "duplicate": True}
    assert post(stream, SAVED, SEEN).json() == {"seq": SAVED, "count": 3, "duplicate": True}
    assert post(stream, 700, SAVED).status_code == 409
    assert post(stream, SEEN, SEEN + BATCH).json()["seq"] == SEEN
    assert stream.get("/incidents")["incidents"][1]["from"] == 780


def _kept(first, to):
    return [row for seq, row in enumerate(rows(first, to), first) if seq not in ERASED]


def _name(stream, pick, name):
    heavy = sorted(stream.get("/clusters")["clusters"], key=lambda c: c["weight"])[-2:]
    stream.call(
        "PATCH", f"/clusters/{pick(heavy, key=lambda c: c['center'])['id']}", {"name": name}
    )


def _view(stream, function):
    portal, streams = stream.client.portal, inside.services(stream.client).streams
    return portal.call(portal.call(streams.get, "pump").view, function)


def _names(stream):
    names = _view(stream, lambda state: state.facts.names["denstream"])
    return {str(cluster): name for cluster, name in names.items()}


def _weights(history):
    return [
        (frame["seq"], frame["time"], [(c["id"], c["weight"]) for c in frame["clusters"]])
        for frame in history["frames"]
    ]


def _like(found, expected):
    """With only the fields that are expected, since later versions may give more."""
    return [{key: one[key] for key in other} for one, other in zip(found, expected, strict=True)]


def _without(row, key):
    return {name: value for name, value in row.items() if name != key}
