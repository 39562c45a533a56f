"""Alerts reach the webhook at least once and in order, whatever it and the servers do."""

import asyncio
import base64
import threading
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pytest
from prometheus_client import REGISTRY
from pydantic import ValidationError
from standardwebhooks import Webhook

from service.alerts import messages as alert_messages
from service.alerts import open_incidents, roster, spool, watching
from service.alerts.webhook import signature
from service.config import Config, signing_keys
from service.stores.base import Ref, StreamGone
from shoal import limits
from tests.service.alerts.receiver import SECRET, Receiver
from tests.service.conftest import serving
from tests.service.processes import ShoalServer, free_port, wait_until
from tests.service.samples import Stream, blobs

NORMAL = blobs([(0, 0), (9, 9)], 300)[0]


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(roster, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(open_incidents, "COUNT_SECONDS", 0.05)
    monkeypatch.setattr(watching, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(watching, "REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(watching, "RETRY_SECONDS", (0.02, 0.05))
    monkeypatch.setattr(watching, "FAILURE_SECONDS", 0.01)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def config(tmp_path, receiver):
    return Config(data_dir=tmp_path, job_workers=0, **receiver.settings)


def fault(stream, n=1, ends=True):
    stream.post(np.full((12, 2), (50.0 * n, -50.0 * n)))
    if ends:
        stream.post(NORMAL[:100])


def story(client, name="s", faults=2):
    stream = Stream(client, name)
    stream.post(NORMAL)
    for n in range(faults):
        fault(stream, n + 1)
    return stream


def expected(stream):
    """What the routes say has happened, in the form of `told`."""
    events = [(event["type"], event["n"]) for event in stream.get("/events")["events"]]
    incidents = stream.get("/incidents")["incidents"]
    return events, [(i["n"], to) for i in incidents for to in dict.fromkeys([None, i["to"]])]


def told(messages):
    return (
        [(m["type"], m["n"]) for m in messages if m["type"] not in ("incident", "dropped")],
        [(m["n"], m["to"]) for m in messages if m["type"] == "incident"],
    )


def all_arrive(receiver, stream):
    """Each exactly once, and in order."""
    want = expected(stream)
    assert all(want)
    messages = receiver.wait_for(stream.path.rpartition("/")[2], sum(map(len, want)))
    assert told(messages) == want
    return messages


def metric(name, **labels):
    return REGISTRY.get_sample_value(f"shoal_{name}", labels)


def test_the_signature_is_that_of_the_reference_library_for_each_secret():
    other, body = "whsec_" + base64.b64encode(b"x" * 25).decode().rstrip("="), '{"é": 1}'
    at = datetime.fromtimestamp(1_700_000_000, UTC)
    signed = signature(signing_keys(f"{SECRET} {other}"), "msg_1", 1_700_000_000, body.encode())
    assert signed.split() == [Webhook(secret).sign("msg_1", at, body) for secret in (SECRET, other)]


def test_plain_text_signs_as_it_is_and_as_the_libraries_would_read_it():
    assert signing_keys("correct horse é") == ["correct horse é".encode()]
    assert signing_keys("c2hvYWw") == [b"shoal", b"c2hvYWw"]
    assert signing_keys("the old one whsec_c2hvYWw=") == [b"the old one", b"shoal"]


@pytest.mark.parametrize(
    ("url", "secret", "says"),
    [
        ("http://u:hunter2@localhost/", None, "needs SHOAL_WEBHOOK_SECRET"),
        ("http://localhost/", " ", "openssl rand"),
        ("http://localhost/", f"{SECRET} hunter2", "openssl rand"),
        ("http://localhost/", "whsec_hunter2!" + "a" * 40, "openssl rand"),
        ("ftp://u:hunter2@localhost/", SECRET, "must be like"),
        ("http://u:hunter2/@localhost/", SECRET, "must be like"),
    ],
)
def test_a_wrong_setting_is_refused_and_not_quoted(url, secret, says):
    with pytest.raises(ValidationError, match=says) as refusal:
        Config(webhook_url=url, webhook_secret=secret)
    assert "hunter2" not in str(refusal.value)


def test_messages_are_the_routes_records(config, receiver):
    with serving(config) as client:
        stream = story(client)
        messages = all_arrive(receiver, stream)
        assert len({message.pop("id") for message in messages}) == len(messages)
        events, incidents = (stream.get(f"/{kind}")[kind] for kind in ("events", "incidents"))
    assert [m for m in messages if m["type"] != "incident"] == [{"stream": "s"} | e for e in events]
    ended = [m for m in messages if m.get("to")]
    assert ended == [{"stream": "s", "type": "incident"} | incident for incident in incidents]


def test_a_refused_message_holds_up_only_its_stream_and_keeps_its_id(config, receiver):
    receiver.answer = lambda message: 400 if message["stream"] == "bad" else 204
    with serving(config) as client:
        bad, good = story(client, "bad"), story(client, "good")
        all_arrive(receiver, good)
        waiting = sum(map(len, expected(bad)))
        wait_until(lambda: metric("webhook_backlog") == waiting)
        assert metric("webhook_lag_seconds") > 0
        wait_until(lambda: sum(m["stream"] == "bad" for m in receiver.tries) > 2)
        (first,) = {m["id"] for m in receiver.tries if m["stream"] == "bad"}
        receiver.answer = lambda message: 200
        assert all_arrive(receiver, bad)[0]["id"] == first
        wait_until(lambda: metric("webhook_backlog") == metric("webhook_lag_seconds") == 0)


def test_ingest_does_not_wait_for_a_receiver_that_hangs(config, receiver, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_SECONDS", 0.1)
    released = threading.Event()
    receiver.answer = lambda message: 200 if released.is_set() else released.wait(60) and 500
    with serving(config) as client:
        stream = story(client, faults=0)
        wait_until(lambda: len(receiver.tries) > 1)
        fault(stream)
        assert not receiver.taken
        monkeypatch.setattr(limits, "WEBHOOK_SECONDS", 15)
        released.set()
        want = expected(stream)
        wait_until(lambda: told({m["id"]: m for m in receiver.of("s")}.values()) == want)


@pytest.mark.parametrize("listening", [True, False])
def test_no_redirect_is_followed_and_no_secret_logged(tmp_path, receiver, caplog, listening):
    port = receiver.server_port if listening else free_port()
    url = f"http://user:hunter2@127.0.0.1:{port}/hook?token=hunter2"
    receiver.answer = lambda message: 307
    config = Config(data_dir=tmp_path, job_workers=0, webhook_url=url, webhook_secret=SECRET)
    with serving(config) as client:
        story(client, faults=0)
        wait_until(lambda: "did not take" in caplog.text)
    assert ("307, and Shoal follows no redirect" if listening else "ConnectError") in caplog.text
    assert "hunter2" not in caplog.text
    assert SECRET[6:] not in caplog.text
    if listening:
        path, headers, _ = receiver.last
        assert path == "/hook?token=hunter2"
        assert headers["Authorization"] == f"Basic {base64.b64encode(b'user:hunter2').decode()}"


def test_what_a_stream_no_longer_keeps_is_counted_and_told(config, receiver, monkeypatch):
    monkeypatch.setattr(limits, "EVENTS", 1)
    monkeypatch.setattr(limits, "INCIDENTS", 1)
    receiver.answer, before = lambda _: 503, metric("webhook_messages_total", outcome="dropped")
    with serving(config) as client:
        stream = story(client, faults=3)
        ((_, events),), ((incidents, _), _) = want = expected(stream)
        tries = len(receiver.tries)
        wait_until(lambda: len(receiver.tries) > tries + 1)
        receiver.answer = lambda message: 200
        notice, *rest = receiver.wait_for("s", 4)
        lost = events - 1 + 2 * (incidents - 1)
        wait_until(lambda: metric("webhook_messages_total", outcome="dropped") == before + lost)
    assert (notice["type"], notice["events"], notice["incidents"]) == ("dropped", events - 1, 2)
    assert told(rest) == want


@pytest.mark.parametrize(("spooled", "lost"), [(100, 0), (6, 4)])
def test_alerts_outlast_the_streams_own_records_and_a_restart(
    config, receiver, monkeypatch, spooled, lost
):
    """A stream must keep a page more than one request brings, which here is up to four events."""
    for name, value in {"EVENTS": 8, "INCIDENTS": 4, "SPOOLED": spooled}.items():
        monkeypatch.setattr(limits, name, value)
    monkeypatch.setattr(spool, "PAGE", 2)
    monkeypatch.setattr(alert_messages, "PAGE", 2)
    receiver.answer, events, incidents = lambda _: 503, {}, {}
    with serving(config) as client:
        stream = story(client, faults=0)
        for n in range(1, 12):
            fault(stream, 2**n)
            own_events, own_incidents = expected(stream)
            events |= dict.fromkeys(own_events)
            incidents |= dict.fromkeys(own_incidents)
        fault(stream, 2**12, ends=False)
        own_events, own_incidents = expected(stream)
    events, incidents = [*events | dict.fromkeys(own_events)], [*incidents, own_incidents[-1]]
    assert (len(events) > 12, len(incidents)) == (True, 23)
    receiver.answer = lambda _: 200
    with serving(config) as client:
        wait_until(lambda: [t[-1:] for t in told(receiver.of("s"))] == [events[-1:], [(12, None)]])
        store = client.app_state["services"].store
        table = spool._table(client.portal.call(store.find, "s")[0])
        wait_until(lambda: not client.portal.call(store.records.count, table))
    messages = receiver.of("s")
    notices = [m for m in messages if m["type"] == "dropped"]
    assert [m["incidents"] for m in notices] == [lost] * bool(lost)
    skipped = sum(m["events"] for m in notices)
    assert told(messages) == (events[skipped:], incidents[2 * lost :])
    seqs = [
        m["to"] - 1 if m.get("to") else m.get("from") or m["seq"] for m in messages[len(notices) :]
    ]
    assert seqs == sorted(seqs)
    # Erasure does not reach the spool, so it holds no values.
    for field in ("why",) if lost else ("why", "center"):
        oldest, *_, newest = (m[field] for m in messages if field in m)
        assert (bool(oldest), bool(newest)) == (False, True)


def test_a_deleted_stream_leaves_nothing_in_the_spool(config, receiver, monkeypatch):
    monkeypatch.setattr(spool, "PAGE", 1)
    receiver.answer = lambda _: 503
    with serving(config) as client:
        stream, store = story(client), client.app_state["services"].store
        table = spool._table(client.portal.call(store.find, "s")[0])
        assert client.portal.call(store.records.count, table)
        stream.call("DELETE", "")
        wait_until(lambda: not client.portal.call(store.records.count, table))


def test_a_past_is_not_sent_but_an_open_incident_is(config, receiver):
    with serving(config.model_copy(update={"webhook_url": None})) as client:
        fault(old := story(client, "old"), 3, ends=False)
        events = old.get("/events")["latest"]
    with serving(config) as client:
        backup = client.get("/v1/streams/old/backup").content
        assert client.post("/v1/restore?name=restored", content=backup).is_success
        for name in ("old", "restored"):
            Stream(client, name).post(NORMAL[:100])
            wait_until(lambda name=name: len(told(receiver.of(name))[1]) == 2)
            new, incidents = told(receiver.of(name))
            assert incidents == expected(Stream(client, name))[1][-2:]
            assert all(n > events for _, n in new)


def test_an_upload_is_news(config, receiver):
    with serving(config) as client:
        stream = Stream(client)
        stream.call("POST", "/upload", np.vstack([NORMAL, np.full((12, 2), 50.0), NORMAL]))
        all_arrive(receiver, stream)


def test_each_member_of_a_fleet_has_its_alerts(config, receiver):
    points = np.vstack([NORMAL, np.full((12, 2), 50.0), NORMAL]).tolist()
    with serving(config) as client:
        Stream(client, "f", by="d").post(
            [{"d": d, "x": x, "y": y} for x, y in points for d in "ab"]
        )
        for name in ("f:a", "f:b"):
            all_arrive(receiver, Stream(client, name))


def test_a_waiting_alert_loses_the_values_of_an_erased_point(config, receiver):
    def last_try():
        tries = len(receiver.tries)
        wait_until(lambda: len(receiver.tries) > tries + 1)
        return receiver.tries[-1]

    points = np.vstack([NORMAL, np.full((12, 2), 77.125)]).tolist()
    receiver.answer = lambda message: 500 if message["type"] == "incident" else 200
    with serving(config) as client:
        stream = Stream(client)
        stream.post([{"id": f"p{i}", "x": x, "y": y} for i, (x, y) in enumerate(points)])
        wait_until(lambda: last_try()["type"] == "incident")
        before = last_try()
        stream.call("DELETE", "/points", params={"id": f"p{before['worst']}"})
        after = last_try()
    assert before["why"][0]["value"] == 77.125
    assert (after["id"], after["why"]) == (before["id"], [])


def test_a_stream_that_is_made_anew_starts_again_with_new_ids(config, receiver):
    with serving(config) as client:
        first = all_arrive(receiver, stream := story(client))
        stream.call("DELETE", "")
        receiver.taken.clear()
        second = all_arrive(receiver, story(client))
    assert not {m["id"] for m in first} & {m["id"] for m in second}


def test_quiet_streams_cost_nothing(receiver, redis_server, redis_url, monkeypatch):
    monkeypatch.setattr(watching, "QUIET_SECONDS", 0.05)
    config = Config(redis_url=redis_url, job_workers=0, **receiver.settings)
    with serving(config) as client:
        stream = story(client, faults=0)
        for n in (1, 2):  # a write has it watched again
            fault(stream, n)
            all_arrive(receiver, stream)
            wait_until(lambda: not redis_server.call("KEYS", "shoal:records:watched:*"))
    with serving(config) as client:
        beats = partial(redis_server.call, "HVALS", "shoal:records:senders")
        wait_until(lambda: len(found := beats()) == 1 and int(found[0] or 0) > 3)
        assert not client.app_state["services"].streams.loaded()


@pytest.mark.parametrize("kind", ["redis", "cluster"])
def test_replicas_send_each_once_and_take_over(kind, request, receiver, monkeypatch):
    monkeypatch.setattr(roster, "MISSED_BEATS", 10**6)  # a busy machine must not look like a crash
    url = request.getfixturevalue(f"{kind}_url")
    config = Config(redis_url=url, job_workers=0, **receiver.settings)
    with serving(config) as stays, ExitStack() as stack:
        leaves = stack.enter_context(serving(config))
        story(stays, faults=0)
        for n in range(1, 5):
            fault(Stream([stays, leaves][n % 2]), n, ends=False)
            Stream([leaves, stays][n % 2]).post(NORMAL[:100])
        all_arrive(receiver, Stream(stays))
        receiver.answer, tries = lambda message: 500, len(receiver.tries)
        story(leaves, "left")
        wait_until(lambda: len(receiver.tries) > tries)
        stack.close()
        receiver.answer = lambda message: 200
        receiver.wait_for("left", 1)  # before anything has touched it here
        all_arrive(receiver, Stream(stays, "left"))


def test_a_server_stops_though_a_store_call_swallows_its_cancellation(config, monkeypatch):
    """The Redis client can, through `asyncio.wait_for` in Python 3.11."""
    called = threading.Event()

    async def beat(self):
        called.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    monkeypatch.setattr(roster.Roster, "beat", beat)
    with serving(config):
        assert called.wait(30)


def test_a_restart_after_a_kill_sends_what_was_left(tmp_path, receiver):
    """Also that of a request which was stored only just before."""
    receiver.answer = lambda message: 500
    with ShoalServer(tmp_path, **receiver.settings) as server, server.client() as client:
        story(client)
        server.kill()
    receiver.answer = lambda message: 200
    with serving(Config(data_dir=tmp_path / "data", job_workers=0, **receiver.settings)) as client:
        receiver.wait_for("s", 5)
        all_arrive(receiver, Stream(client))


@pytest.mark.anyio
async def test_a_server_whose_beat_stands_still_loses_its_streams_and_finds_out(store):
    stalled, other, taken = roster.Roster(store.records), roster.Roster(store.records), []

    async def watch(ref):
        taken.append(ref)

    assert await stalled.beat()
    await stalled.note("token", Ref("a:b", "1"))
    for _ in range(2 * roster.MISSED_BEATS * store.records.shared):
        assert not await stalled.beat()
        await other.beat()
        await other.take_over(watch)
    for _ in range(roster.MISSED_BEATS if store.records.shared else 1):
        assert not taken
        assert await other.alive(stalled.me)
        await other.beat()
        await other.take_over(watch)
    assert taken == [Ref("a:b", "1")]
    assert not await other.alive(stalled.me)
    assert await stalled.beat()


@pytest.mark.anyio
async def test_one_of_many_swaps_wins_and_the_record_goes_with_its_stream(store):
    await store.create(ref := Ref("s", "1"), b"")
    values = [b"%d" % i for i in range(8)]
    found = await asyncio.gather(*(store.records.swap_delivery(ref, b"", v) for v in values))
    (winner,) = set(found)
    assert await store.records.swap_delivery(ref, winner, b"next") == b"next"
    await store.drop(ref)
    with pytest.raises(StreamGone):
        await store.records.swap_delivery(ref, b"next", b"")


def test_open_incidents_are_counted_over_a_restart_and_without_a_webhook(tmp_path):
    config = Config(data_dir=tmp_path, job_workers=0)
    with serving(config) as client:
        for name in "abc":
            fault(story(client, name, faults=0), ends=False)
        wait_until(lambda: metric("incidents_open") == 3)
    with serving(config) as client:
        Stream(client, "a").post(NORMAL[:100])
        wait_until(lambda: metric("incidents_open") == 2)
        Stream(client, "b").call("DELETE", "")
        wait_until(lambda: metric("incidents_open") == 1)
