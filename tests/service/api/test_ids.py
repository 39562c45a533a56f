"""Finding points by id, and what erasing them refuses."""

import pytest

from service.api import points
from shoal import limits
from tests.service.samples import Stream

IDS = [7, "7", "07", 1, True, [7], None, "a,b", "A,B", 2.5, 2**60 + 1, 2**60]
IDS += [1e-7, 1e21, 12000, {"$oid": "5f"}]


@pytest.mark.parametrize(
    ("wanted", "seqs"),
    [
        *((["7"], [0, 1]), (["07", "1"], [2, 3]), (["a,b"], [7]), ([2**60 + 1], [10])),
        *(([2.5], [9]), ([1e-7, 1e21], [12, 13]), (["1e-7", "1e21", "12e3"], [12, 13])),
        (["true", "[7]", '{"$oid":"5f"}'], [4, 5, 15]),
    ],
)
def test_text_matches_exactly_and_a_number_as_it_is_written(client, wanted, seqs):
    stream = Stream(client, features=["x"], columns={"id": "who"})
    stream.post([{"who": id, "x": i} for i, id in enumerate(IDS)])
    assert [row["seq"] for row in stream.rows(id=wanted)] == seqs
    assert [
        row["seq"] for row in stream.call("POST", "/points/find", {"ids": wanted})["points"]
    ] == seqs
    assert stream.call("DELETE", "/points", params={"id": wanted}) == {"erased": len(seqs)}
    assert [row["seq"] for row in stream.rows()] == [i for i in range(len(IDS)) if i not in seqs]


@pytest.mark.parametrize(
    "ids", [["12e3", "12000", "12E3"], ["1.10", "1.1"], ["1,234", "1234"], ["TRUE", "true"]]
)
def test_an_id_in_csv_is_found_as_it_was_written(client, ids):
    stream, body = Stream(client), "id,x\n" + "".join(f'"{id}",1.5\n' for id in ids)
    stream.call("POST", "/points", body.encode(), headers={"Content-Type": "text/csv"})
    assert [[row["seq"] for row in stream.rows(id=id)] for id in ids] == [
        [i] for i in range(len(ids))
    ]


def test_many_ids_are_found_in_pages(client, monkeypatch):
    monkeypatch.setattr(points, "PAGE_ROWS", 40)
    stream, found = Stream(client), []
    stream.post([{"id": i, "kind": "no features"} for i in range(300)])
    path, body = "/v1/streams/s/points/find", {"ids": list(range(0, 9000, 3))}
    while path:
        page = client.post(path, json=body).json()
        found, path = found + [row["id"] for row in page["points"]], page["next"]
    assert found == list(range(0, 300, 3))
    assert stream.call("DELETE", "/points", body) == {"erased": 100}


def test_a_request_that_names_no_ids_erases_nothing(client):
    stream = Stream(client)
    stream.post({"id": "a", "x": 1.5})
    too_many = {"ids": ["a"] * (limits.IDS + 1)}
    for query, body in (
        *((query, None) for query in ("", "?id=", "?id=a&last=1")),
        *(("", body) for body in ({}, {"ids": [None]}, {"ids": "a"}, too_many)),
        ("?id=a", {"ids": ["a"]}),
    ):
        stream.refusal("DELETE", f"/points{query}", body)
    assert stream.call("DELETE", "/points", {"ids": []}) == {"erased": 0}
    assert len(stream.rows()) == 1


def test_a_stream_without_ids_says_so(client):
    stream = Stream(client, half_life=10)
    assert stream.call("DELETE", "/points?id=a") == {"erased": 0}
    stream.post([1.5, 2.5])
    for method in ("GET", "DELETE"):
        assert stream.refusal(method, "/points?id=a", status=409)["code"] == "no_id_field"
