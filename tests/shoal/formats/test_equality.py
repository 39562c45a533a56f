"""Every format gives the stream that JSON gives."""

import gzip
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from shoal.errors import InvalidPoint, MalformedBody
from shoal.points.formats import media
from tests.shoal.formats.files import (
    WRITERS,
    as_arrow,
    as_csv,
    as_json,
    as_npy,
    as_parquet,
    exactly,
    learnt,
    reading,
)

ROWS = [
    {"id": 7, "time": "2026-03-01T08:00:00.123456Z", "a": 0.1, "v": [1.5, 2], "zip": "007"},
    {"id": 8, "time": "2026-03-01T09:00:00Z", "a": -1e-7, "v": [3, 4.25], "zip": "012"},
    {"id": 2**62 + 1, "time": "2026-03-02T00:00:00+01:00", "a": 3.0, "v": [0, 0], "zip": "345"},
]
for row, *more in zip(ROWS, [True, None, False], ['=a, "b"\nc', "café", None], strict=True):
    row.update(zip(["ok", "text"], more, strict=True))


def stream_of(client, name):
    about = client.get(f"/v1/streams/{name}").json()
    points = client.get(f"/v1/streams/{name}/points").json()["points"]
    return exactly([about["features"], about["roles"], about["attributes"], points])


def post(client, name, body, content_type):
    answer = client.post(
        f"/v1/streams/{name}/points", content=body, headers={"Content-Type": content_type}
    )
    assert answer.status_code == 200, answer.text


def test_every_format_and_export_gives_the_same_stream(client):
    for name, (content_type, write) in WRITERS.items():
        post(client, name, gzip.compress(write(ROWS)), content_type)
        assert stream_of(client, name) == stream_of(client, "json"), name
    assert client.get("/v1/streams/csv/points?fields=id,time,zip,ok").json()["points"][0] == {
        "id": 7,
        "time": 1772352000.123456,
        "zip": "007",
        "ok": True,
    }
    for kind in (media.CSV, media.ARROW, media.PARQUET):
        exported = client.get("/v1/streams/json/points", headers={"Accept": kind}).content
        assert exactly(learnt(exported, kind)) == exactly(learnt(as_json(ROWS), media.JSON))
        post(client, "json", exported, kind)
        client.delete("/v1/streams/json")
        post(client, "json", as_json(ROWS), media.JSON)


def test_exported_text_that_spells_a_number_stays_text(client):
    post(client, "s", as_json([{"a": 1.5, "zip": "90210"}]), media.JSON)
    exported = client.get("/v1/streams/s/points", headers={"Accept": media.CSV}).content
    assert learnt(exported)["attributes"] == {"zip": ["90210"]}


@pytest.mark.parametrize("name", WRITERS)
def test_numbers_keep_every_bit(name):
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=(600, 2)) * 10.0 ** rng.integers(-300, 30, (600, 2))
    content_type, write = WRITERS[name]
    rows = [{"a": a, "b": b} for a, b in matrix.tolist()]
    assert learnt(write(rows), content_type)["values"] == matrix.tolist()


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "f2", "i8", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_is_a_batch_of_bare_arrays(dtype, order):
    array = np.array([[1, 2], [3, 4], [5, 6]], dtype, order=order)
    assert learnt(as_npy(array), media.NPY) == learnt(as_json(array.tolist()), media.JSON)


def test_flat_npy_is_one_point():
    assert learnt(as_npy(np.array([1.5, 2])), media.NPY)["values"] == [[1.5, 2]]


def test_record_array():
    dtype = [("time", "M8[s]"), ("v", ">f4", 2), ("kind", "U4")]
    array = np.array([("1970-01-02", [1, 2], "taxi")], dtype)
    rows = [{"time": 86_400, "v": [1, 2], "kind": "taxi"}]
    assert learnt(as_npy(array), media.NPY) == learnt(as_json(rows), media.JSON)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}], object), "never unpickles"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros((2, 2), complex), "not real numbers"),
        (np.zeros((0, 2)), "no points"),
        (np.array([[1, 2], [3, np.nan]]), "Row 1"),
    ],
)
def test_npy_that_holds_no_points_is_refused(array, cause):
    with pytest.raises(InvalidPoint, match=cause):
        learnt(as_npy(array), media.NPY)


VECTORS = [[1.5, 2], [3, 4]]
TIMES = [datetime(2026, 3, 1, 8, 0, 0, 123000), datetime(1960, 1, 1)]
ISO = ["2026-03-01T08:00:00.123000", "1960-01-01T00:00:00"]


@pytest.mark.parametrize(
    ("name", "array", "cells"),
    [
        ("v", pa.array(VECTORS, pa.list_(pa.float32(), 2)), VECTORS),
        ("v", pa.array(VECTORS).cast(pa.large_list(pa.float16())), VECTORS),
        ("v", pa.array([[9, 9], *VECTORS], pa.list_view(pa.float64()))[1:], VECTORS),
        ("v", pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(VECTORS)), VECTORS),
        ("n", pa.array([Decimal("0.3"), Decimal("1234.57")]), [0.3, 1234.57]),
        ("n", pa.array([2**63 + 1, 5], pa.uint64()), [2**63 + 1, 5]),
        ("n", pa.array([4, 4]).dictionary_encode(), [4, 4]),
        ("n", pa.RunEndEncodedArray.from_arrays([2], [4.5]), [4.5, 4.5]),
        ("k", pa.array(["12", None]).dictionary_encode(), ["12", None]),
        ("k", pa.array(["a", "b"], pa.string_view()), ["a", "b"]),
        ("k", pa.array([["a"], []]), [["a"], []]),
        ("k", pa.array([{"b": 1}, None]), [{"b": 1}, None]),
        ("k", pa.array([[("b", 1)], []], pa.map_(pa.string(), pa.int8())), [{"b": 1}, {}]),
        ("k", pa.nulls(2), [None, None]),
        ("k", pa.array(TIMES, pa.timestamp("ns")), ISO),
        ("user_id", pa.array([np.nan, 1.5]), [None, 1.5]),
        ("time", pa.array(TIMES, pa.timestamp("ms")), ISO),
        ("time", pa.array(TIMES, pa.timestamp("ns", "Asia/Tokyo")), ISO),
        ("time", pa.array([date(2026, 3, 1)] * 2), ["2026-03-01"] * 2),
        ("time", pa.array([date(2026, 3, 1)] * 2, pa.date64()), ["2026-03-01"] * 2),
    ],
)
def test_arrow_types(name, array, cells):
    table = pa.table({"a": [1.0, 2.0], name: array})
    expected = learnt(as_json([{"a": a, name: c} for a, c in enumerate(cells, 1)]), media.JSON)
    assert exactly(learnt(as_arrow(table), media.ARROW)) == exactly(expected)
    if not pa.types.is_run_end_encoded(array.type):
        assert exactly(learnt(as_parquet(table), media.PARQUET)) == exactly(expected)


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_text_encodings(encoding):
    rows = [{"a": i, "text": f"note {i}", "tags": ["p", f"q{i}"]} for i in range(50)]
    options = {
        "use_dictionary": False,
        "column_encoding": {"text": encoding, "tags.list.element": encoding},
    }
    body = as_parquet(rows, row_group_size=20, data_page_version="2.0", **options)
    assert learnt(body, media.PARQUET) == learnt(as_json(rows), media.JSON)


@pytest.mark.parametrize(("index", "kept"), [([5, 3, 4], {}), ([*"pqr"], {"index": [*"pqr"]})])
def test_a_data_frames_index_is_no_feature(index, kept):
    frame = pd.DataFrame({"a": [1.5, 2, 3]}, index)
    for body, kind in [(frame.to_parquet(), media.PARQUET), (frame.to_csv(), media.CSV)]:
        found = learnt(body, kind)
        assert (found["features"], found["attributes"]) == (["a"], kept)


def test_a_ragged_or_null_vector_is_named_by_row():
    for write, kind in [(as_arrow, media.ARROW), (as_csv, media.CSV)]:
        faults = reading(write([{"v": [1, 2], "k": "a"}, {"v": [1], "k": "a"}, {"k": "a"}]), kind)
        assert [fault.reason[:12] for fault in faults[2].faults.values()] == [
            "has 1 values",
            "is missing, ",
        ]


def test_ndjson_names_the_line_and_can_skip_it(client):
    body = b'\xef\xbb\xbf{"a": 1}\r\n\r\n[2]\n{"a": NaN}\n{"a": 4}\n{"a": '
    with pytest.raises(InvalidPoint, match=r"Row 1 \(line 3\)"):
        learnt(body, media.NDJSON)
    answer = client.post(
        "/v1/streams/s/points?bad_rows=skip", content=body, headers={"Content-Type": media.NDJSON}
    ).json()
    assert (answer["count"], answer["skipped"]) == (3, [1, 4])
    assert "(line 6): the point is not valid JSON" in answer["reasons"][1]


def test_a_binary_file_sent_as_json_is_told_its_type():
    with pytest.raises(MalformedBody, match=media.PARQUET):
        learnt(as_parquet(ROWS), "")


def test_numbers_in_quotes_read_as_in_csv():
    rows = [
        {"a": "1.5", "b": "1.234,5", "c": " 7", "d": "007", "kind": "taxi"},
        {"a": 2, "b": "2,25", "c": "1e3", "d": "120", "kind": "12"},
        {"a": "-3", "b": "3", "c": "1 000", "d": "300", "kind": "bus"},
    ]
    found = learnt(as_json(rows), media.JSON)
    assert found["values"] == [[1.5, 1234.5, 7], [2, 2.25, 1000], [-3, 3, 1000]]
    assert found == learnt(as_csv(rows))
    assert learnt('["1.5", "2"]', media.JSON)["values"] == [[1.5, 2]]
    with pytest.raises(InvalidPoint, match="decimals or thousands"):
        learnt('{"a": "1,234"}', media.JSON)
    assert learnt('{"version": "1.2", "system": "x"}', media.JSON)["features"] == []


def test_broken_json_is_named_by_line():
    with pytest.raises(MalformedBody, match=f"Line 2 .*{media.NDJSON}"):
        learnt('{"a": 1}\n{"a": 2}', media.JSON)
