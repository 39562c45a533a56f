"""Keys with roles: every route against every role, and every other way to another stream."""

import asyncio
import itertools
import json
import re
from fnmatch import fnmatchcase

import pytest
from fastapi.routing import iter_route_contexts
from typer.testing import CliRunner

import shoal
from service import keys
from service.api import permissions
from service.api.app import create_app
from service.cli import app
from service.config import Config
from service.settings import NAME_PATTERN
from service.streams.reach import Reach
from shoal import limits
from shoal.errors import Forbidden, Unauthorized
from tests.service.conftest import serving
from tests.service.processes import ShoalServer
from tests.service.samples import Stream, blobs

POINTS = blobs([(0, 0), (9, 9)], 30)[0].tolist()
APP = create_app(Config()).app
EVERY_ROUTE = sorted(
    f"{method} {route.path}"
    for route in iter_route_contexts(APP.routes)
    for method in (route.methods or {"MOUNT"}) - {"HEAD"}
)
GUARDED = [route for route in EVERY_ROUTE if not permissions.is_open(route.split()[1])]


def bearing(key):
    return {"Authorization": f"Bearer {key}"}


class As:
    """A client's requests, with a new key."""

    def __init__(self, client, role, streams="*"):
        made = client.request(
            "POST", "/v1/keys", json={"name": "n", "role": role, "streams": streams}
        )
        assert made.status_code == 201, made.text
        self.client, self.id, self.key = (
            getattr(client, "client", client),
            *map(made.json().get, ("id", "key")),
        )

    def request(self, method, path, headers=None, **options):
        return self.client.request(
            method, path, headers=bearing(self.key) | (headers or {}), **options
        )

    def status(self, method, path, **options):
        return self.request(method, path, **options).status_code

    def get(self, path):
        response = self.request("GET", path)
        assert response.is_success, response.text
        return response.json()


@pytest.fixture
def root(tmp_path):
    """The server's own key, on a server with the streams `mine` and `hidden`."""
    with serving(Config(data_dir=tmp_path, job_workers=0, api_key="own")) as client:
        client.headers.update(bearing("own"))
        for name in ("mine", "hidden"):
            Stream(client, name).post(POINTS)
        yield client


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with ShoalServer(tmp_path_factory.mktemp("keys"), api_key="own", job_workers=1) as server:
        yield server


def ask(caller, route, name):
    method, path = route.split()
    path = re.sub(r"\{\w+\}", "0", path.replace("{name}", name))
    return caller.request(method, path, json=POINTS if path.endswith("/points") else {})


def test_every_route_has_a_role():
    listed = sorted(route for routes in permissions.ROUTES.values() for route in routes)
    assert listed == GUARDED, "List each route once in service/api/permissions.py"
    assert all(route.startswith("GET ") for route in {*EVERY_ROUTE} - {*GUARDED})
    assert not [route for route in GUARDED if re.search(r"/streams/\{(?!name\})", route)]


def test_every_other_place_that_names_a_stream_is_tested_below():
    spec, found = APP.openapi(), set()
    for path, methods in spec["paths"].items():
        for parameter in (p for method in methods.values() for p in method.get("parameters", ())):
            if parameter["in"] != "path" and json.dumps(NAME_PATTERN) in json.dumps(parameter):
                found.add(f"{path}?{parameter['name']}")
    for title, schema in spec["components"]["schemas"].items():
        for name, field in schema.get("properties", {}).items():
            if json.dumps(NAME_PATTERN) in json.dumps(field):
                found.add(f"{title}.{name}")
    of_streams = {place for place in found if not place.endswith(("?window", "Window.name"))}
    assert of_streams == {"/v1/jobs?stream", "/v1/restore?name", "Source.stream"}


@pytest.mark.parametrize("glob", ["*", "mi*"])
@pytest.mark.parametrize("role", keys.ROLES)
def test_every_route_against_every_role(root, role, glob):
    caller = As(root, role, glob)
    allowed = {
        r for own in keys.ROLES[: keys.ROLES.index(role) + 1] for r in permissions.ROUTES[own]
    }
    allowed -= {"GET /metrics"} if glob != "*" else set()
    for route in sorted(GUARDED, key=lambda route: route.startswith("DELETE")):
        response = ask(caller, route, "mine")
        assert (response.status_code == 403) == (route not in allowed), (route, response.text)
        assert response.status_code != 401
        if glob != "*":
            assert b"hidden" not in response.content, route
        if glob != "*" and "{name}" in route:
            there, not_there = ask(caller, route, "hidden"), ask(caller, route, "absent")
            assert (there.status_code, there.json()["code"]) == (403, "forbidden"), route
            assert there.text.replace("hidden", "absent") == not_there.text
    assert Stream(root, "hidden").get()["seen"] == len(POINTS)


def test_no_route_takes_a_wrong_key_or_none(root):
    caller = As(root, "admin")
    wrong = caller.key[:-1] + "01"[caller.key[-1] == "0"]
    assert caller.status("GET", "/v1/streams") == 200
    for caller.key in ("", wrong, f"shoal_{'0' * 12}_{'0' * 48}"):
        assert {ask(caller, route, "mine").status_code for route in GUARDED} == {401}


def test_what_changes_or_destroys_a_stream_takes_the_role_that_the_manual_says(root):
    """Stated here apart from the table, so that a slip in it is caught."""
    reader, writer, mine = As(root, "read"), As(root, "write"), Stream(root, "mine")
    mine.call("PUT", "/windows/0")
    before = mine.get("/clusters"), mine.get(), mine.get("/windows"), mine.rows()
    for route in GUARDED:
        ask(reader, route, "mine"), ask(reader, route, "new")
    assert reader.status("PATCH", "/v1/streams/mine/clusters/0", json={"name": "x"}) == 403
    assert writer.status("PATCH", "/v1/streams/mine", json={"retention": {"points": 1}}) == 403
    assert writer.status("DELETE", "/v1/streams/mine") == 403
    assert writer.status("DELETE", "/v1/streams/mine/points?id=1") == 403
    assert {writer.status(method, "/v1/keys") for method in ("GET", "POST")} == {403}
    assert (mine.get("/clusters"), mine.get(), mine.get("/windows"), mine.rows()) == before
    assert [s["name"] for s in reader.get("/v1/streams")["streams"]] == ["hidden", "mine"]


def test_a_route_that_is_not_listed_is_only_for_an_admin_of_everything(root):
    root.app.app.get("/v1/streams/{name}/new")(lambda name: name)
    callers = As(root, "admin"), As(root, "admin", "mine"), As(root, "write")
    assert [c.status("GET", "/v1/streams/mine/new") for c in callers] == [200, 403, 403]


def test_other_spellings_of_a_path_get_no_further(root):
    caller = As(root, "write", "mine*")
    for path in ("hidden/", "%68idden", "mine%2F..%2Fhidden", "hidden%0A", "hidden/points/"):
        for method in ("GET", "HEAD", "POST"):
            assert caller.status(method, f"/v1/streams/{path}") == 403, (method, path)
    prefixed = {"X-Forwarded-Prefix": "/v1/streams/mine"}
    assert caller.status("GET", "/v1/streams/hidden", headers=prefixed) == 403
    assert caller.status("POST", "/v1/streams/hidden/points?labels=false", json=[1, 1]) == 403
    assert caller.status("HEAD", "/v1/streams/mine") == caller.status("GET", "/v1/streams/") == 200


def test_source_and_restore_keep_within_the_glob(root):
    caller = As(root, "admin", "mine*")
    for source, status in (("hidden", 403), ("absent", 403), ("mine", 201)):
        assert (
            caller.status("PUT", "/v1/streams/mine2", json={"source": {"stream": source}}) == status
        )
    Stream(root, "mine3", source={"stream": "hidden"})
    assert caller.get("/v1/streams/mine3")["settings"]["source"] is None
    assert caller.get("/v1/streams/mine2")["settings"]["source"]["stream"] == "mine"
    shown = caller.get("/v1/streams/mine3")["settings"]
    assert caller.status("PUT", "/v1/streams/mine3", json=shown) == 200
    assert b"hidden" in root.get("/v1/streams/mine3/backup").content
    assert b"hidden" not in (own := caller.request("GET", "/v1/streams/mine3/backup").content)
    assert caller.request("POST", "/v1/restore?name=mine5", content=own).json()["seen"] == len(
        POINTS
    )
    assert Stream(root, "mine3").get()["settings"]["source"]["stream"] == "hidden"
    backup = root.get("/v1/streams/hidden/backup").content
    for query, status in (("", 403), ("?name=absent", 403), ("?name=mine4", 201)):
        assert caller.status("POST", f"/v1/restore{query}", content=backup) == status


def test_a_fleet_and_its_members_are_each_matched_by_name(root):
    def rows(*devices):
        return [{"d": device, "x": x, "y": y} for device in devices for x, y in POINTS]

    globs = ("f,f:*", "f", "f:*", "f,f:eu*")
    whole, bare, members, part = (As(root, "admin", glob) for glob in globs)
    for caller in (bare, members, part):
        assert caller.status("PUT", "/v1/streams/f", json={"by": "d"}) == 403
        assert (
            caller.status("POST", '/v1/streams/f/upload?settings={"by":"d"}', json=rows("eu"))
            == 403
        )
    assert whole.status("PUT", "/v1/streams/f", json={"by": "d"}) == 201
    Stream(whole, "f").post(rows("eu", "us"))
    for caller, path in itertools.product((bare, members, part), ("points", "predict")):
        for body in (rows("eu", "us"), rows("us")[0], rows("new")):
            assert caller.status("POST", f"/v1/streams/f/{path}", json=body) == 403
    for caller, method in itertools.product((bare, members, part), ("PATCH", "DELETE")):
        assert caller.status(method, "/v1/streams/f", json={"half_life": 9}) == 403
    assert whole.get("/v1/streams/f")["seen"] == 2 * len(POINTS)
    Stream(part, "f").post(rows("eu"))
    Stream(members, "f:us").post(rows("us"))

    def seen_by(caller):
        about, events = caller.get("/v1/streams/f"), caller.get("/v1/streams/f/events")["events"]
        return about["members"], {event["stream"] for event in events}

    assert [*map(seen_by, (whole, part, bare))] == [
        (2, {"f:eu", "f:us"}),
        (1, {"f:eu"}),
        (0, set()),
    ]
    for query in ("", "?members=false", "?prefix=f"):
        listed = members.get(f"/v1/streams{query}")["streams"]
        assert [stream["name"] for stream in listed] == ["f:eu", "f:us"]


def test_a_key_for_an_existing_fleet_has_its_members(root):
    early, narrow, row = As(root, "write", "f"), As(root, "admin", "f"), {"d": 1, "x": 2.5}
    Stream(root, "f", by="d")
    for asked in ("f", "f*"):
        assert As(root, "write", asked).status("POST", "/v1/streams/f/points", json=row) == 200
    assert "takes a key for 'f,f:*'" in early.request("POST", "/v1/streams/f/points", json=row).text
    for maker, asked, given in [
        (root, "mine,f", "mine,f,f:*"),
        (root, "f:1,f", "f:1,f"),
        (root, "f*", "f*"),
        (narrow, "f", "f"),
    ]:
        new = {"name": "n", "role": "read", "streams": asked}
        assert maker.request("POST", "/v1/keys", json=new).json()["streams"] == given


def test_a_limited_admin_manages_only_keys_within_its_own(root):
    wide, admin = As(root, "read", "e*"), As(root, "admin", "eu-*,x")
    for streams in ("*", "e*", "eu*", "*eu-*", "eu-*,y", "x*"):
        assert (
            admin.status("POST", "/v1/keys", json={"name": "n", "role": "read", "streams": streams})
            == 403
        )
    assert admin.status("POST", "/v1/keys", json={"name": "n", "role": "read"}) == 403
    child = As(admin, "admin", "eu-a*b,x")
    listed = admin.get("/v1/keys")["keys"]
    assert [(k["id"], k["created_by"]) for k in listed] == [(admin.id, None), (child.id, admin.id)]
    refused, unknown = (admin.request("DELETE", f"/v1/keys/{id}") for id in (wide.id, "0" * 12))
    assert (refused.status_code, refused.text) == (404, unknown.text)
    assert child.status("DELETE", f"/v1/keys/{admin.id}") == 404
    assert admin.status("DELETE", f"/v1/keys/{admin.id}") == 204
    assert [c.status("GET", "/v1/streams") for c in (admin, child, wide)] == [401, 200, 200]


def test_a_glob_covers_another_exactly_when_it_matches_all_of_its_names():
    def words(letters, most):
        return [
            "".join(w) for n in range(1, most + 1) for w in itertools.product(letters, repeat=n)
        ]

    names = words("abc", 5)
    matched = {g: {name for name in names if fnmatchcase(name, g)} for g in words("ab*", 3)}
    for wide, narrow in itertools.product(matched, repeat=2):
        assert Reach(wide).covers(narrow) == (matched[narrow] <= matched[wide]), (wide, narrow)


def test_bad_keys_are_not_made(root, monkeypatch):
    for change in (
        {"role": "owner"},
        {"name": ""},
        *({"streams": s} for s in ("", "a?", "a,", "a\n")),
    ):
        assert root.post("/v1/keys", json={"name": "n", "role": "read"} | change).status_code == 422
    monkeypatch.setattr(limits, "KEYS", 1)
    As(root, "read")
    assert (
        root.post("/v1/keys", json={"name": "n", "role": "read"}).json()["code"] == "limit_reached"
    )


def test_the_secret_is_in_no_file_list_or_log(root, tmp_path, caplog):
    caplog.set_level("INFO", "shoal")
    caller = As(root, "admin")
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("shoal.db*")).decode("latin-1")
    logged = str([vars(record) for record in caplog.records])
    for text in (stored, caller.request("GET", "/v1/keys").text, logged):
        assert caller.id in text
        assert caller.key.rpartition("_")[2] not in text


def test_a_server_with_no_key_makes_none_but_honours_those_it_has(tmp_path):
    with serving(Config(data_dir=tmp_path, job_workers=0, api_key="own")) as client:
        client.headers.update(bearing("own"))
        caller = As(client, "read")
    with serving(Config(data_dir=tmp_path, job_workers=0)) as caller.client:
        refusal = caller.client.post("/v1/keys", json={"name": "n", "role": "read"})
        assert (refusal.status_code, "SHOAL_API_KEY" in refusal.text) == (409, True)
        assert caller.status("PUT", "/v1/streams/s") == 403
        assert caller.client.put("/v1/streams/s", headers=bearing("anything")).status_code == 201


@pytest.mark.anyio
async def test_a_key_works_and_is_revoked_on_every_replica_at_once(store, monkeypatch):
    monkeypatch.setattr(keys, "TRUST_SECONDS", 0.1)
    here = keys.Keys(store.records)
    there = keys.Keys(store.records) if store.records.shared else here
    made = await here.create(keys.ROOT, "n", "write", "a*")
    asked = made["id"], made["key"].encode()
    found = await asyncio.gather(*(there.find(*asked) for _ in range(50)))
    assert set(found) == {keys.Key(made["id"], "write", Reach("a*"))}
    assert await store.records.count("keys") == 1
    await here.revoke(keys.ROOT, made["id"])
    assert await there.find(*asked) is None


def test_a_key_in_use_costs_no_reads_and_metrics_outlast_the_store(root, monkeypatch):
    caller, store = As(root, "write"), root.app_state["services"].store
    assert caller.status("GET", "/metrics") == 200

    async def fail(*_):
        raise store._failed("planned")

    monkeypatch.setattr(store.records, "get", fail)
    monkeypatch.setattr(keys, "TRUST_SECONDS", 1000)
    assert caller.status("POST", "/v1/streams/mine/points", json=[1, 1]) == 200
    monkeypatch.setattr(keys, "TRUST_SECONDS", 1e-3)
    assert [caller.status("GET", p) for p in ("/metrics", "/v1/streams")] == [200, 503]


def test_jobs_are_seen_by_their_streams_keys_or_their_own(locked):
    with locked.client(headers=bearing("own")) as root:
        Stream(root, "jobs-a").post([{"id": f"p{i}", "x": x} for i, x in enumerate(POINTS)])
        owner, peer, writer = (As(root, role, "jobs-a") for role in ("read", "read", "write"))
        stranger, everything = As(root, "admin", "jobs-b"), As(root, "write")
        job = {"algorithm": "kmeans", "params": {"k": 2}}
        stored = owner.request("POST", "/v1/streams/jobs-a/offline?wait=0", json=job).json()["id"]
        inline = owner.request("POST", "/v1/offline?wait=0", json=job | {"points": POINTS}).json()[
            "id"
        ]
        for caller, sees in [
            (owner, {stored, inline}),
            (As(root, "admin"), {stored, inline}),
            (peer, {stored}),
            (everything, {stored}),
            (stranger, set()),
        ]:
            assert {job["id"] for job in caller.get("/v1/jobs")["jobs"]} == sees
            for id in (stored, inline):
                assert caller.status("GET", f"/v1/jobs/{id}") == (200 if id in sees else 404)
        assert {stranger.status("GET", f"/v1/jobs?stream={s}") for s in ("jobs-a", "no")} == {403}
        assert owner.get(f"/v1/jobs/{stored}?wait=55")["status"] == "done"
        root.delete("/v1/streams/jobs-a/points?id=p0")
        assert "erased" in owner.get(f"/v1/jobs/{stored}")["error"]
        callers = (stranger, peer, writer, owner)
        assert [c.status("DELETE", f"/v1/jobs/{stored}") for c in callers] == [404, 403, 200, 200]


def test_revoking_ends_a_feed_and_refuses_a_body_that_was_on_its_way(locked):
    with locked.client(headers=bearing("own")) as root:
        (stream := Stream(root, "feed")).post(POINTS)
        reader, follow = As(root, "read"), {"Accept": "text/event-stream"}
        path = f"{stream.path}/events?after=latest"
        with root.stream("GET", path, headers=bearing(reader.key) | follow) as feed:
            lines = feed.iter_lines()
            assert next(lines) == "retry: 1000"
            root.delete(f"/v1/keys/{reader.id}")
            stream.post(blobs([(90, 90)], 200)[0])
            assert "data:" not in "".join(lines)

        backup = root.get(f"{stream.path}/backup").content
        for path, body in [
            (f"{stream.path}/points", b"[1, 2]"),
            (f"{stream.path}/points?labels=false", b"[1, 2]"),
            ("/v1/restore?name=late", backup),
        ]:
            caller = As(root, "admin")

            def slowly(caller=caller, body=body):
                yield body[:-1]
                root.delete(f"/v1/keys/{caller.id}")
                yield body[-1:]

            assert caller.status("POST", path, content=slowly()) == 401
        assert stream.get()["seen"] == len(POINTS) + 200
        assert root.get("/v1/streams/late").status_code == 404
    assert '"error"' not in locked.log.read_text()


def test_the_client_and_the_command(locked):
    def run(*words, key="own", code=0):
        result = CliRunner().invoke(
            app, ["keys", *words, "--url", locked.url], env={"SHOAL_API_KEY": key}
        )
        assert result.exit_code == code, result.output
        return result

    globs = "--streams", "p7-*", "--streams", "spare"
    key = run("create", "plant 7", "--role", "write", *globs).stdout.strip()
    assert re.search(r"plant 7 +write +p7-\*,spare", run().stdout)
    assert "role is write, and that takes admin" in run(key=key, code=1).stderr
    with shoal.Client(locked.url, key) as client, shoal.Client(locked.url, "own") as admin:
        assert len(client.stream("p7-a", half_life=500).send(POINTS).cluster) == len(POINTS)
        with pytest.raises(Forbidden, match="p7-"):
            client.stream("p8-a").send(POINTS)
        events = client.stream("p7-a").events(follow=True)
        next(events)
        (listed,) = [found for found in admin.keys() if found.name == "plant 7"]  # noqa: SIM118
        run("--url", locked.url, "revoke", listed.id, code=2)
        run("revoke", key)
        with pytest.raises(Unauthorized, match="revoked"):
            list(events)
    assert "no key with that id" in run("revoke", listed.id, code=1).stderr
