"""GET /clusters?describe=true."""

import numpy as np
import pytest

from service.api import schemas
from service.streams.log import index
from service.streams.read import sample, windows
from tests.service.samples import Stream, blobs

TOPICS = ["my refund is still missing", "my parcel is very late", "my password is not accepted"]


def described(stream, **query):
    answer = stream.get("/clusters", describe=True, **query)
    schemas.Clusters.model_validate(answer)
    return [c["description"] for c in sorted(answer["clusters"], key=lambda c: c["center"][0])]


def people(sizes):
    points, truth = blobs([[20, 5], [40, 5], [60, 5]], sizes, spread=1)
    return [
        {"id": f"p{i}", "age": age, "visits": visits, "text": TOPICS[t]}
        | {"city": ["New York", "Leeds", "Oslo"][t], "tags": ["all", t], "shop": "abc"[i % 3]}
        for i, ((age, visits), t) in enumerate(zip(points.tolist(), truth.tolist(), strict=True))
    ]


@pytest.mark.parametrize("model", ["denstream", "kmeans"])
def test_each_cluster_has_its_own_traits_and_no_others(client, model):
    stream = Stream(client, scale="none", features=["age", "visits"], kmeans={"k": 3})
    stream.post(people([200, 200, 200]))
    young, middle, old = described(stream, model=model)
    assert [(t["feature"], t["level"]) for d in (young, middle, old) for t in d["features"]] == [
        ("age", "low"),
        ("age", "middle"),
        ("age", "high"),
    ]
    assert [(t["field"], t["value"]) for t in young["categories"]] == [
        ("city", "New York"),
        ("tags", 0),
    ]
    assert {t["word"] for t in middle["words"]} == {"parcel", "very", "late"}
    nearest = stream.rows(model=model, cluster=old["typical"]["cluster"], order="central", limit=1)
    assert [old["typical"]] == nearest
    assert "description" not in stream.get("/clusters")["clusters"][0]


def test_a_small_cluster_is_sampled_whole_and_shares_allow_for_it(client, monkeypatch):
    monkeypatch.setattr(sample, "KEPT_POINTS", 300)
    stream = Stream(client, scale="none", features=["age", "visits"], kmeans={"k": 3})
    rows = people([2000, 200, 8])
    stream.post([row | {"member": row["age"] > 30} for row in rows])
    young, _, old = found = described(stream, model="kmeans")
    assert [d["sampled"] for d in found] == [100, 100, 8]
    assert "password" in [t["word"] for t in old["words"]]
    (member,) = (t for t in old["categories"] if t["field"] == "member")
    assert (member["share"], member["others"]) == (1, round(200 / 2200, 3))
    assert young["features"]


def test_dropped_points_are_never_shown(client):
    stream = Stream(client, kmeans={"k": 2}, retention={"points": 50})
    stream.post([{"x": 0, "text": "a secret of the first kind"}] * 50)
    stream.post([{"x": 90, "text": TOPICS[0]}] * 50)
    gone, kept = described(stream, model="kmeans")
    assert gone == {"sampled": 0, "features": [], "categories": [], "words": [], "typical": None}
    assert kept["typical"]["text"] == TOPICS[0]


def test_a_long_log_is_read_only_in_part_and_at_both_ends(client, monkeypatch):
    monkeypatch.setattr(index, "SEGMENT_BYTES", 1)
    monkeypatch.setattr(sample, "READ_VALUES", 6 * 20 * 16)
    stream = Stream(client, metric="cosine", kmeans={"k": 2})
    for i in range(30):
        vector = np.eye(16)[int(i < 29)].tolist()
        stream.post([{"v": vector, "text": TOPICS[i < 29]}] * 20)
    decode, read = windows.decode_segment, []
    monkeypatch.setattr(windows, "decode_segment", lambda *a: read.append(decode(*a)) or read[-1])
    old, new = described(stream, model="kmeans")
    assert sum(len(rows.seq) for rows in read) == 120
    assert (old["sampled"], new["sampled"], new["features"]) == (100, 20, [])
    assert "refund" in [t["word"] for t in new["words"]]
    assert new["typical"].keys() == {"seq", "cluster", "time", "text"}


def test_an_empty_stream_and_a_single_point_with_gaps(client):
    stream = Stream(client, missing="mean")
    assert described(stream) == []
    stream.post({"a": 1, "b": 2, "note": {"deep": [1]}, "blank": "! ? ! ? !"})
    assert described(stream, model="kmeans")[0]["typical"]["note"] == {"deep": [1]}
    stream.post({"a": 1, "b": None})
    assert sum(d["sampled"] for d in described(stream, model="kmeans")) == 2
