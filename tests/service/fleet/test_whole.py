"""What a fleet is as a whole: in listings, and to PATCH, DELETE and the other routes."""

import asyncio

import pytest

from service.keys import Key
from service.stores import base
from service.streams.reach import Reach
from shoal import limits
from tests.faults import inside
from tests.service.fleet.readings import readings, seen
from tests.service.samples import Stream


def paged(client, **query):
    page = client.get("/v1/streams", params=query).json()
    names = [stream["name"] for stream in page["streams"]]
    while page["next"]:
        assert len(page["streams"]) == query["limit"]
        page = client.get(page["next"]).json()
        names += [stream["name"] for stream in page["streams"]]
    return names


def test_pages_and_prefixes_load_no_stream(replicas, monkeypatch):
    monkeypatch.setattr(base, "PAGE_STREAMS", 2)
    writer, reader = replicas
    for name in ("f", "f-2"):
        Stream(writer, name, by="pump").post(readings(["a", "b", "b:c"], 2))
    for name in ("e", "f.old", "fa", "g:1"):
        Stream(writer, name).post([1])
    every = ["e", "f", "f-2", "f-2:a", "f-2:b", "f-2:b:c", "f.old"]
    every += ["f:a", "f:b", "f:b:c", "fa", "g:1"]
    inside.forget(reader)
    for limit in (1, 2, 5, 12):
        assert paged(reader, limit=limit) == every
        assert paged(reader, limit=limit, prefix="f:") == ["f:a", "f:b", "f:b:c"]
        assert paged(reader, limit=limit, members=False) == ["e", "f", "f-2", "f.old", "fa", "g:1"]
    assert reader.get("/v1/streams", params={"after": "e", "limit": 1}).json()["streams"] == [
        {"name": "f", "seen": 6, "by": "pump", "members": 3, "open_incidents": 0}
    ]
    assert not inside.services(reader).streams.loaded()
    assert reader.get("/v1/streams", params={"prefix": "a b"}).status_code == 422


def test_a_listing_has_the_open_incidents_of_every_acknowledged_point(replicas):
    writer, reader = replicas

    def troubled(**query):
        inside.forget(reader)
        found = reader.get("/v1/streams", params={"troubled": True, **query}).json()["streams"]
        return {stream["name"]: stream["open_incidents"] for stream in found}

    fleet = Stream(writer, "f", by="pump")
    fleet.post(readings("abc", 400))
    assert troubled() == {}
    fleet.post(readings("a", 10, shift=50))
    Stream(writer, "f:c").post(readings("c", 10, shift=50))
    assert troubled() == {"f": 2, "f:a": 1, "f:c": 1}
    fleet.post(readings("a", 100, seed=1))
    assert (troubled(prefix="f:"), troubled(members=False)) == ({"f:c": 1}, {"f": 1})


def test_patch_changes_every_member_and_those_to_come(replicas):
    first, second = (Stream(client, "f", by="pump") for client in replicas)
    first.post(readings("ab", 20))
    second.call("PATCH", "", {"half_life": 77, "kmeans": {"k": 2}})
    first.post(readings("c", 20))
    for name in ("f:a", "f:b", "f:c"):
        member = Stream(replicas[0], name)
        assert member.get()["settings"]["half_life"] == 77
        assert len(member.get("/clusters", model="kmeans")["clusters"]) == 2
    Stream(replicas[0], "f:timed", half_life="1h")
    assert "'f:timed'" in first.refusal("PATCH", "", {"half_life": 88}, 409)["detail"]
    assert Stream(replicas[0], "f:c").get()["settings"]["half_life"] == 88


def test_delete_takes_the_members_and_no_others(replicas):
    fleet = Stream(replicas[0], "f", by="pump")
    fleet.post(readings("ab", 2))
    for name in ("f-2", "g", "g:1"):
        Stream(replicas[0], name).post([1])
    for name in ("f", "g"):
        Stream(replicas[1], name).call("DELETE", "")
    assert seen(replicas[0]) == {"f-2": 1, "g:1": 1}


def test_no_way_of_making_a_fleet_takes_in_a_stream_or_a_fleet(replicas):
    client, by = replicas[0], {"by": "pump"}
    Stream(client, "f", **by).post(readings("a", 2))
    Stream(client, "old:eu").post([1])
    file = Stream(client, "f").send("GET", "/backup").content
    for name, says in [("old", "'old:eu', which the fleet"), ("f:x", "'f:' are for the members")]:
        stream, upload = Stream(replicas[1], name), {"settings": '{"by": "pump"}'}
        for answer in (
            stream.send("PUT", "", by),
            stream.send("POST", "/upload", readings("a", 2), params=upload),
            replicas[1].post("/v1/restore", content=file, params={"name": name}),
        ):
            assert (answer.status_code, says in answer.json()["detail"]) == (409, True)
    trial = Stream(client, "f:a-trial").refusal("PUT", "", {"source": {"stream": "f:a"}}, 409)
    assert "deleted with it" in trial["detail"]
    assert seen(client) == {"f": 2, "f:a": 2, "old:eu": 1}


def test_a_restore_shows_nothing_until_its_end_and_never_a_member_alone(replicas):
    Stream(replicas[0], "f", by="pump").post(readings("abc", 2))
    file = Stream(replicas[0], "f").send("GET", "/backup").content
    store, steps = inside.services(replicas[1]).store, []

    def noting(step, real):
        return lambda ref, *rest: steps.append((step, ref.name)) or real(ref, *rest)

    store.create, store.publish = noting("create", store.create), noting("publish", store.publish)
    assert replicas[1].post("/v1/restore", content=file, params={"name": "g"}).is_success
    assert [step for step, _ in steps] == ["create"] * 4 + ["publish"] * 4
    assert steps[4] == ("publish", "g")


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
def test_a_member_that_is_being_created_does_not_escape(replicas, monkeypatch, method):
    first, second = (Stream(client, "f", by="pump") for client in replicas)
    store, others = inside.services(replicas[0]).store, []
    real = store.publish

    async def publish(ref):
        store.publish, body = real, {"half_life": 77} if method == "PATCH" else None
        others.append(await asyncio.to_thread(second.send, method, "", body))
        return await real(ref)

    store.publish = publish
    response = first.send("POST", "/points", readings("a", 2))
    assert others[0].is_success
    if method == "PATCH":
        assert Stream(replicas[1], "f:a").get()["settings"]["half_life"] == 77
    else:
        assert (response.status_code, seen(replicas[1])) == (404, {})


def test_routes_about_points_send_the_reader_to_a_member(client):
    fleet = Stream(client, "f", by="pump")
    for view in ("/clusters", "/points", "/outliers", "/history", "/tree", "/windows"):
        assert "f:VALUE" in fleet.refusal("GET", view, status=409)["detail"]
    problem = Stream(client, "g").refusal("PUT", "", {"source": {"stream": "f"}}, 409)
    assert problem["code"] == "is_fleet"


def test_an_upload_makes_a_whole_fleet_or_nothing(client):
    fleet, query = Stream(client, "f"), {"params": {"settings": '{"by": "pump"}'}}
    fleet.refusal("POST", "/upload", [*readings("ab", 2), {"flow": 1}], **query)
    assert seen(client) == {}
    assert fleet.call("POST", "/upload", readings("ab", 2), **query)["count"] == 4
    assert seen(client) == {"f": 4, "f:a": 2, "f:b": 2}


def test_a_backup_has_every_member_and_is_restored_whole_or_not_at_all(replicas, monkeypatch):
    monkeypatch.setattr(limits, "READ_BYTES", 3 * limits.MIB)  # not enough for all at once
    client, rows, key = replicas[0], readings("abc", 60), {"Idempotency-Key": "k"}
    fleet = Stream(client, "f", by="pump", half_life=500)
    fleet.call("POST", "/points", rows, headers=key)
    events = fleet.get("/events")["events"]
    file = fleet.send("GET", "/backup").content

    def restore(content, name):
        return replicas[1].post("/v1/restore", content=content, params={"name": name})

    Stream(client, "h:c").post([1])
    assert restore(file, "h").json()["code"] == "stream_exists"
    for end in (len(file) // 2, len(file) - 9):
        assert "cannot be restored" in restore(file[:end], "g").json()["detail"]
    assert list(seen(client)) == ["f", "f:a", "f:b", "f:c", "h:c"]
    assert client.portal.call(inside.services(client).store.count) == 5  # and no draft
    assert restore(file, "g").json()["members"] == 3
    assert inside.portrait(Stream(client, "g:b")) == inside.portrait(Stream(client, "f:b"))
    copy = Stream(client, "g")
    assert [e["n"] for e in copy.get("/events")["events"]] == [e["n"] for e in events]
    assert copy.call("POST", "/points", rows, headers=key)["duplicate"]
    assert copy.post({"pump": "d", "flow": 1, "heat": None})["filled"] == 1


def test_a_request_keeps_within_its_reach(client, monkeypatch):
    fleet = Stream(client, "f", by="pump")
    fleet.post(readings(["a", "b"], 100))
    with monkeypatch.context() as patch:
        patch.setattr("service.api.context.ROOT", Key(None, "admin", Reach("f,f:a")))
        assert seen(client) == {"f": 100, "f:a": 100}
        assert {event["stream"] for event in fleet.get("/events")["events"]} == {"f:a"}
        for method, path, body in [
            ("POST", "/points", readings("ab", 1)),
            ("POST", "/points", readings("b", 1)[0]),
            ("POST", "/predict", readings("b", 1)),
            ("PATCH", "", {"half_life": 5}),
            ("DELETE", "", None),
            ("GET", "/backup", None),
        ]:
            assert fleet.refusal(method, path, body, 403)["code"] == "forbidden"
    assert seen(client) == {"f": 200, "f:a": 100, "f:b": 100}
