"""A fleet's events and incidents are its members', each once, under one cursor."""

from service.api import fleet_feeds
from shoal import limits
from tests.faults import inside
from tests.service.fleet.readings import readings
from tests.service.samples import Stream


def read_on(fleet, kind, after):
    """The records after a cursor, and the next cursor."""
    records, page = [], {"more": True, "latest": after}
    while page["more"]:
        page = fleet.get(f"/{kind}", after=page["latest"])
        assert not page["missed"]
        records += page[kind]
    return records, page["latest"]


def of_member(records, name):
    own = [record for record in records if record["stream"] == name]
    return [{k: v for k, v in record.items() if k not in ("stream", "cursor")} for record in own]


def test_polling_any_replica_gives_each_event_once(replicas, monkeypatch):
    monkeypatch.setattr(fleet_feeds, "PAGE_PLACES", 3)
    fleets = [Stream(client, "f", by="pump", half_life=60) for client in replicas]
    told, cursor = [], 0
    for turn, pumps in enumerate(["bc", "ab", "abc", "c"]):
        fleets[turn % 2].post(readings(pumps, 150, seed=turn, shift=30 * turn))
        if turn == 1:  # a crash before the tallies are saved
            inside.forget(replicas[1])
        if turn == 2:
            inside.snapshot(replicas[0])
            inside.forget(replicas[0])
        records, cursor = read_on(fleets[1 - turn % 2], "events", cursor)
        assert {record["stream"] for record in records} == {f"f:{pump}" for pump in pumps}
        told += records
    assert [record["cursor"] for record in told] == list(range(1, cursor + 1))
    for name in ("f:a", "f:b", "f:c"):
        assert of_member(told, name) == Stream(replicas[0], name).get("/events")["events"]
    assert read_on(fleets[0], "events", 0) == read_on(fleets[1], "events", 0) == (told, cursor)
    assert read_on(fleets[0], "events", "latest") == ([], cursor)
    fleets[0].refusal("GET", "/events", status=410, params={"after": cursor + 1})


def test_an_incident_comes_as_it_opens_and_as_it_ends(client):
    def brief(records):
        return [(r["stream"], r["n"], r["to"] is None) for r in records]

    fleet = Stream(client, "f", by="pump")
    fleet.post(readings("ab", 400))
    fleet.post(readings("ab", 10, shift=50))
    records, cursor = read_on(fleet, "incidents", 0)
    assert brief(records) == [("f:a", 1, True), ("f:b", 1, True)]
    assert read_on(fleet, "incidents", cursor) == ([], cursor)
    fleet.post(readings("a", 100, seed=1))
    records, cursor = read_on(fleet, "incidents", cursor)
    assert of_member(records, "f:a") == Stream(client, "f:a").get("/incidents")["incidents"]
    assert brief(records) == [("f:a", 1, False)]
    assert brief(fleet.get("/incidents")["incidents"]) == [("f:b", 1, True), ("f:a", 1, False)]


def test_a_member_that_is_made_anew_is_told_from_its_start(client):
    fleet = Stream(client, "f", by="pump")
    fleet.post(readings("a", 100))
    before, cursor = read_on(fleet, "events", 0)
    Stream(client, "f:a").call("DELETE", "")
    fleet.post(readings("a", 100))
    after, _ = read_on(fleet, "events", cursor)
    assert [event["n"] for event in after] == [event["n"] for event in before] != []
    assert fleet.get("/events")["events"] == after


def test_what_is_no_longer_kept_is_said_to_be(client, monkeypatch):
    monkeypatch.setattr(limits, "EVENTS", 1)
    monkeypatch.setattr(limits, "FEED_RUNS", 1)
    fleet = Stream(client, "f", by="pump")
    fleet.post(readings("ab", 100))
    page, total = fleet.get("/events"), Stream(client, "f:b").get("/events")["latest"]
    assert ([e["n"] for e in page["events"]], page["missed"]) == ([total], total - 1)
    assert page["missed"] > 0
    fleet.refusal("GET", "/events", status=410, params={"after": 0})


def test_an_idle_fleet_is_polled_without_loading_a_member(client):
    fleet = Stream(client, "f", by="pump")
    fleet.post(readings("abc", 50))
    inside.tidy(client)
    inside.forget(client)
    assert fleet.get("/events", after="latest")["latest"] >= 3
    assert inside.tidy(client) == {"f"}
