"""With `by`, each row goes to the stream of its value."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from service.streams.fleet import members
from service.streams.write.pacing import RefreshBudget
from shoal import limits
from shoal.fleets import member_name
from shoal.points.formats import arrow_ipc, media
from tests.faults import inside
from tests.service.fleet.readings import readings, seen
from tests.service.samples import Stream

LABELS = ("cluster", "outlier_score", "kmeans")


def test_members_are_the_streams_that_their_own_rows_would_make(replicas, monkeypatch):
    monkeypatch.setattr(RefreshBudget, "allows", lambda _: False)  # the same marks in both
    monkeypatch.setattr(members, "AT_ONCE", 2)
    settings = {"half_life": 500, "kmeans": {"k": 2}}
    Stream(replicas[0], "f", by="pump", **settings)
    alone = {p: Stream(replicas[0], p, **settings) for p in "abc"}
    for turn, each in enumerate([60, 30, 1, 5]):
        rows = readings("abc", each, seed=turn)
        answer = Stream(replicas[turn % 2], "f").post(rows)
        assert answer["stream"] == [f"f:{row['pump']}" for row in rows]
        for pump, stream in alone.items():
            own = [i for i, row in enumerate(rows) if row["pump"] == pump]
            expected = stream.post([rows[i] for i in own])
            expected["seq"] = list(range(expected["seq"], expected["seq"] + each))
            for name in (*LABELS, "seq"):
                assert [answer[name][i] for i in own] == expected[name]
    inside.forget(replicas[0])
    for pump, stream in alone.items():
        member = Stream(replicas[0], f"f:{pump}")
        assert len(stream.get("/clusters")["clusters"]) == 2
        for view in ("/clusters", "/micro-clusters"):
            assert member.get(view) == stream.get(view)
        assert member.get()["settings"] == stream.get()["settings"]
    about = Stream(replicas[1], "f").get()
    assert (about["seen"], about["members"], about["features"]) == (288, 3, ["flow", "heat"])


def test_single_points(client):
    fleet = Stream(client, "f", by="pump")
    for seq in range(3):
        answer = fleet.post({"pump": 7, "flow": 1.5})
        assert (answer["stream"], answer["seq"], answer["kmeans"]) == ("f:7", seq, 0)
    assert fleet.post({"pump": 7, "flow": 1.5}, labels=False) == {"count": 1}
    assert fleet.refuses({"pump": 7, "flow": "high"})["field"] == "flow"
    assert fleet.post({"pump": 7, "flow": 2, "note": "oiled"})["seq"] == 4
    assert fleet.get()["attributes"] == ["pump", "note"]


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ([7, 7.0, "7", " 7 ", "7.0", "7.00"], "f:7"),
        ([1.5, "1.5", "1.50"], "f:1.5"),
        ([0, -0.0, "0.0"], "f:0"),
        ([100, "100", "100.0"], "f:100"),
        ([True, "true"], "f:true"),
        (["007"], "f:007"),
        (["K\u00f6ln", "Ko\u0308ln"], "f:Koln-430b4fc55e4e"),
        (["00:1B:44"], "f:00:1B:44"),
        ([2**63 + 1, str(2**63 + 1)], "f:9223372036854775809"),
    ],
)
def test_a_value_has_one_name(client, values, name):
    answer = Stream(client, "f", by="pump").post([{"pump": v, "flow": 1} for v in values])
    assert answer["stream"] == [name] * len(values)


def test_values_that_no_name_can_hold_stay_apart(client):
    values = [
        "a b",
        "a/b",
        "a_b",
        "A b",
        "Köln",
        "Kóln",
        "泵一",
        "泵二",
        "x" * 200,
        "x" * 201,
        "{a}",
        1,
        True,
    ]
    answer = Stream(client, "f", by="pump").post([{"pump": v, "flow": 1} for v in values])
    assert len(set(answer["stream"])) == len(values)
    for value, name in zip(values, answer["stream"], strict=True):
        assert name == member_name("f", value)
        assert [row["pump"] for row in Stream(client, name).rows()] == [value]


def _parquet(table):
    pq.write_table(table, sink := io.BytesIO())
    return sink.getvalue()


def _npy():
    array = np.array([(7, 1.5), (8, 2.5), (7, 3.5)], [("pump", "i8"), ("flow", "f8")])
    np.save(sink := io.BytesIO(), array)
    return sink.getvalue()


def test_every_format_routes_alike(client):
    rows = [{"pump": 7, "flow": 1.5}, {"pump": 8, "flow": 2.5}, {"pump": 7, "flow": 3.5}]
    table = pa.Table.from_pylist(rows)
    arff = "@relation r\n@attribute pump {7,8}\n@attribute flow real\n@data\n7,1.5\n8,2.5\n7,3.5\n"
    bodies = [
        (media.NDJSON, "\n".join(map(json.dumps, rows))),
        (media.CSV, "Pump,flow\n7,1.5\n8,2.5\n7,3.5\n"),
        (media.CSV, "pump,flow\n7.0,1.5\n8.0,2.5\n7.0,3.5\n"),
        (media.ARROW, arrow_ipc.write(table)),
        (media.PARQUET, _parquet(table.set_column(0, "pump", pa.array("787").dictionary_encode()))),
        (media.NPY, _npy()),
        (media.ARFF, arff),
    ]
    fleet = Stream(client, "f", by="pump")
    for kind, body in bodies:
        answer = fleet.call("POST", "/points", body, headers={"Content-Type": kind})
        assert answer["stream"] == ["f:7", "f:8", "f:7"], kind
    assert [row["flow"] for row in Stream(client, "f:7").rows()] == [1.5, 3.5] * len(bodies)
    csv = {"headers": {"Content-Type": media.CSV}}
    answer = fleet.call("POST", "/points", "pump,flow\n007,1\n7,2\nNA,3\n12e3,4\n", **csv)
    assert answer["stream"] == ["f:007", "f:7", "f:NA", "f:12e3"]
    assert "no field 'pump'" in fleet.refuses([[7, 1.5]])["detail"]


def test_the_field_may_be_nested(client):
    fleet = Stream(client, "f", by="device.serial")
    for _ in range(2):
        assert fleet.post({"device": {"serial": 7, "make": "x"}, "flow": 1})["stream"] == "f:7"
    assert fleet.get()["features"] == ["flow"]


def test_members_get_the_roles_and_metric_of_the_whole_request(client):
    rng = np.random.default_rng(0)
    rows = [
        {"unit": 1000 + 7 * i, "load": rng.normal(), "heat": rng.normal(), "mode": i % 3}
        for i in range(60)
    ]
    rows[5]["heat"] = None
    assert "mode" in client.post("/v1/preview", json=rows[0]).json()["features"]
    preview = client.post("/v1/preview", json=rows, params={"settings": '{"by": "unit"}'}).json()
    fleet = Stream(client, "f", by="unit")
    assert (fleet.post(rows)["filled"], preview["members"]) == (1, 60)
    inside.snapshot(client)
    inside.forget(client)
    assert fleet.post({"unit": 1, "load": 0.5, "heat": None, "mode": 1})["filled"] == 1
    Stream(client, "f:2").post({"unit": 2, "load": 0.5, "heat": 1.5, "mode": 1})
    for about in (preview, *(Stream(client, n).get() for n in ("f", "f:1000", "f:1", "f:2"))):
        assert (about["features"], about["roles"]) == (["load", "heat"], {})
        assert {"name": "unit", "role": "attribute", "reason": "`by` names it"} in about["columns"]
    centre = Stream(client, "f:1").get("/clusters", model="kmeans")["clusters"][0]["center"]
    assert centre == [0.5, rows[0]["heat"]]


@pytest.mark.parametrize(
    "bad", [{"pump": None}, {"pump": " "}, {"pump": [1]}, {"pump": {}}, {"flow": "high"}]
)
def test_one_bad_row_stores_nothing_and_spends_no_key(client, bad):
    fleet, rows = Stream(client, "f", by="pump"), readings("ab", 3)
    rows.insert(4, {"pump": "c", "flow": 1, "heat": 1} | bad)
    key = {"headers": {"Idempotency-Key": "k"}}
    problem = fleet.refusal("POST", "/points", rows, **key)
    assert (problem["row"], problem["field"]) == (4, *bad)
    assert (seen(client), fleet.get()["features"]) == ({"f": 0}, [])
    answer = fleet.call("POST", "/points", [*rows, rows[0]], params={"bad_rows": "skip"}, **key)
    assert answer["skipped"] == [4]
    assert answer["stream"] == [f"f:{row['pump']}" for row in [*rows[:4], *rows[5:], rows[0]]]
    assert list(seen(client)) == ["f", "f:a", "f:b"]


def test_a_member_with_settings_of_its_own_reads_by_them(client):
    fleet, rows = Stream(client, "f", by="pump"), readings("ab", 3)
    own = Stream(client, "f:b", features=["heat"], missing="error")
    for _ in range(2):
        assert fleet.post(rows)["count"] == 6
    assert (own.get()["features"], Stream(client, "f:a").get()["features"]) == (
        ["heat"],
        ["flow", "heat"],
    )
    holed = [{"pump": pump, "flow": 1, "heat": None} for pump in "ab"]
    assert fleet.refuses(holed)["row"] == 1
    assert seen(client) == {"f": 12, "f:a": 6, "f:b": 6}


def test_endless_values_meet_the_limit_before_anything_is_stored(replicas, monkeypatch):
    monkeypatch.setattr(limits, "STREAMS", 4)
    fleet = Stream(replicas[0], "f", by="pump")
    fleet.post(readings("ab", 1))
    problem = fleet.refuses(readings("abcd", 1))
    assert problem["code"] == "limit_reached"
    assert "2 more streams, one for each new value of 'pump'" in problem["detail"]
    assert seen(replicas[1]) == {"f": 2, "f:a": 1, "f:b": 1}
    assert fleet.post(readings("abc", 1))["count"] == 3


def test_many_values_are_looked_up_in_one_listing(client, monkeypatch):
    monkeypatch.setattr("service.streams.fleet.sorting.AT_ONCE", 2)
    monkeypatch.setattr(limits, "STREAMS", 5)
    fleet = Stream(client, "f", by="pump")
    fleet.post(readings("a", 1))
    inside.forget(client)
    store, asked = inside.services(client).store, []
    store.find = lambda name, find=store.find: asked.append(name) or find(name)
    assert "7 more streams" in fleet.refuses(readings("abcdefgh", 1))["detail"]
    assert asked == ["f", "f:a"]
    assert fleet.post(readings("abc", 1))["count"] == 3
    assert seen(client) == {"f": 4, "f:a": 2, "f:b": 1, "f:c": 1}


def test_predict_asks_each_member_and_creates_none(client):
    fleet = Stream(client, "f", by="pump")
    fleet.post(readings("ab", 80))
    rows = readings("abc", 4, seed=1)
    answer = fleet.call("POST", "/predict", rows)
    for i, row in enumerate(rows):
        expected = {"cluster": -1, "outlier_score": 0, "kmeans": -1}
        if row["pump"] != "c":
            expected = Stream(client, f"f:{row['pump']}").call("POST", "/predict", row)
            assert expected["cluster"] >= 0
        assert {name: answer[name][i] for name in LABELS} == expected
    assert seen(client) == {"f": 160, "f:a": 80, "f:b": 80}


def test_a_fleet_of_words_alone(client):
    answer = Stream(client, "f", by="shop").post([{"shop": "a", "item": "tea"}] * 2)
    assert (answer["cluster"], answer["seq"]) == (None, [0, 1])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("f", {"features": ["Pump"]}),
        ("f", {"columns": {"time": "pump"}}),
        ("f", {"source": {"stream": "s"}}),
        ("f" * 101, {}),
    ],
)
def test_settings_that_cannot_go_with_by(client, name, settings):
    assert "by" in Stream(client, name).refusal("PUT", "", {"by": "pump", **settings})["detail"]
