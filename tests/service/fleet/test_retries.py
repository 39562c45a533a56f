"""A retry stores each row once, however far the first try got."""

import pytest

from shoal.errors import StoreUnavailable
from tests.faults import inside
from tests.service.fleet.readings import readings, seen
from tests.service.samples import Stream

KEY = {"Idempotency-Key": "k"}


def marked(sequence):
    return {"Shoal-Producer": "p", "Shoal-Sequence": str(sequence)}


def fail_once(client, lost, unanswered):
    """The next appends do not reach the stream `lost`, and `unanswered` seems to fail too."""
    store = inside.services(client).store
    real = store.append_all

    async def append_all(appends):
        if lost not in [ref.name for ref, _ in appends]:
            return await real(appends)
        store.append_all = real
        reached = [(ref, append) for ref, append in appends if ref.name != lost]
        ends = dict(zip((ref.name for ref, _ in reached), await real(reached), strict=True))
        ends[lost] = ends[unanswered] = StoreUnavailable("planned")
        return [ends[ref.name] for ref, _ in appends]

    store.append_all = append_all


@pytest.mark.parametrize("mark", [KEY, marked(5)], ids=["key", "sequence"])
def test_a_retry_finishes_what_the_first_try_began(replicas, mark):
    first, second = (Stream(client, "f", by="pump") for client in replicas)
    first.post(readings("abc", 60))
    rows, others = readings("abc", 4, seed=1), readings("cd", 4, seed=2)
    fail_once(replicas[0], lost="f:c", unanswered="f:b")
    first.refusal("POST", "/points", rows, 503, headers=mark)
    assert seen(replicas[1], prefix="f:") == {"f:a": 64, "f:b": 64, "f:c": 60}

    problem = second.refusal("POST", "/points", others, 409, headers=mark)
    assert problem["code"] == "idempotency_key_reused"
    answer = second.call("POST", "/points", rows, headers=mark)
    assert "duplicate" not in answer
    assert answer["cluster"] == second.call("POST", "/predict", rows)["cluster"]
    assert min(answer["cluster"]) >= 0
    for row, name, seq in zip(rows, answer["stream"], answer["seq"], strict=True):
        assert Stream(replicas[0], name).rows(**{"from": seq, "limit": 1})[0]["flow"] == row["flow"]

    again = first.call("POST", "/points", rows, headers=mark)
    assert again == {"duplicate": True, "count": 12} | {n: answer[n] for n in ("stream", "seq")}
    assert seen(replicas[0], prefix="f:") == {"f:a": 64, "f:b": 64, "f:c": 64}


def test_an_earlier_sequence_is_refused_by_members_that_never_saw_the_later(client):
    fleet = Stream(client, "f", by="pump")
    fleet.call("POST", "/points", readings("a", 1), headers=marked(6))
    problem = fleet.refusal("POST", "/points", readings("b", 1), 409, headers=marked(5))
    assert (problem["code"], problem["sequence"]) == ("stale_sequence", 6)
    assert seen(client) == {"f": 1, "f:a": 1}


@pytest.mark.parametrize("mark", [KEY, marked(5)], ids=["key", "sequence"])
def test_a_members_own_keys_are_apart_from_the_fleets(client, mark):
    fleet, rows = Stream(client, "f", by="pump"), readings("a", 1)
    Stream(client, "f:a").call("POST", "/points", rows, headers=mark)
    assert fleet.call("POST", "/points", rows, headers=mark)["seq"] == [1]


def test_a_replica_notices_members_that_another_has_deleted_or_replaced(replicas):
    first, second = (Stream(client, "f", by="pump") for client in replicas)
    first.post(readings("abc", 2))
    for name in ("f:a", "f:b"):
        Stream(replicas[1], name).call("DELETE", "")
    Stream(replicas[1], "f:b", features=["heat"]).post({"heat": 1})
    first.post(readings("abc", 3))
    assert seen(replicas[1], prefix="f:") == {"f:a": 3, "f:b": 4, "f:c": 5}
    second.call("DELETE", "")
    assert "stream" not in first.post(readings("a", 1)[0])
    assert seen(replicas[1]) == {"f": 1}
