"""Workbooks, GeoJSON, GPX and ARFF, text in other encodings, and files that were once misread."""

import datetime
import io
import json
import random
import zipfile
from contextlib import suppress

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import sparse

from shoal import limits
from shoal.errors import InvalidPoint, MalformedBody, ShoalError, TooLarge, UnsupportedFormat
from shoal.points.bodies import bodies_of
from shoal.points.decoding import decode
from shoal.points.formats import media, ndjson
from tests.shoal.formats.files import as_json, as_ndjson, as_parquet, learnt, reading

MARCH = 1772323200  # 2026-03-01T00:00:00Z

GPX = """<?xml version="1.0"?><!-- a walk -->
<gpx version="1.1" creator="test" xmlns="http://www.topografix.com/GPX/1/1">
<wpt lat="1.5" lon="2"><time>2026-03-01T00:00:00Z</time><name>Café</name></wpt>
<trk><name>Out</name><trkseg><trkpt lat="3" lon="-4"><ele>7</ele>
<time>2026-03-01T01:00:01+01:00</time></trkpt></trkseg></trk></gpx>"""

ARFF = """% notes
@RELATION r
@attribute 'leaf size' REAL
@attribute n integer
@attribute seen date "yyyy-MM-dd"
@attribute note string
@attribute kind {1,2}
@data
1.5,2,2026-03-01,'a, b',1
2.5,?,2026-03-02,é,2
"""


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def feature(*coordinates, kind="Point", **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


FEATURES = [feature(2, 1.5, rent=9.5), feature(-4, 3, 7, lat="north") | {"id": "b"}]
COLLECTION = as_json({"features": FEATURES, "type": "FeatureCollection"})
BOOK = workbook(
    Cover=[["Sales"], ["Version", 2]],
    Data=[
        ["Sales in March"],
        [],
        ["Date", "a", "b", "town"],
        [datetime.date(2026, 3, 1), 1.234, 2, "Köln, Nord"],
        [datetime.datetime(2026, 3, 1, 0, 1), 0.1, 4],
    ],
    Other=[["c"], [5], [6]],
)


def test_a_workbook_gives_its_first_table_or_the_sheet_named():
    assert learnt(BOOK, media.XLSX) == {
        "features": ["a", "b"],
        "values": [[1.234, 2], [0.1, 4]],
        "times": [MARCH, MARCH + 60],
        "attributes": {"town": ["Köln, Nord", None]},
    }
    assert learnt(BOOK, f"{media.XLSX}; sheet=Other")["values"] == [[5], [6]]
    with pytest.raises(InvalidPoint, match="It has: 'Cover', 'Data', 'Other'"):
        learnt(BOOK, f"{media.XLSX}; sheet=x")
    with pytest.raises(InvalidPoint, match=r"line 3\): field 'a' has '#DIV/0!'"):
        learnt(workbook(S=[["a"], [1], ["#DIV/0!"], [2]]), media.XLSX)


def test_a_small_workbook_cannot_stand_for_a_huge_table(monkeypatch):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["A1048576"] = book.active["XFD2"] = 1
    book.save(file)
    with pytest.raises(TooLarge):
        decode(file.getvalue(), media.XLSX)
    monkeypatch.setattr(limits, "BODY_BYTES", 100_000)
    with zipfile.ZipFile(file := io.BytesIO(BOOK), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(100_000))
    with pytest.raises(TooLarge):
        decode(file.getvalue(), media.XLSX)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (COLLECTION, media.GEOJSON),
        (COLLECTION, media.JSON),
        (as_json(FEATURES), media.JSON),
        (as_ndjson(FEATURES), media.NDJSON),
    ],
    ids=["geojson", "json", "array", "lines"],
)
def test_geojson_has_the_longitude_first(body, kind):
    found = learnt(body, kind)
    assert (found["features"], found["values"]) == (["lat", "lon"], [[1.5, 2], [3, -4]])
    assert found["attributes"] == {
        "rent": [9.5, None],
        "ele": [None, 7],
        "id": [None, "b"],
        "properties.lat": [None, "north"],
    }


def test_a_geojson_feature_that_is_no_point_is_a_bad_row():
    with pytest.raises(InvalidPoint, match=r"Row 2: .* with a Point .*LineString"):
        learnt(as_json([*FEATURES, feature([0, 0], [1, 1], kind="LineString")]), media.GEOJSON)


def test_gpx_gives_waypoints_and_tracks():
    assert learnt(GPX, media.GPX) == {
        "features": ["lat", "lon"],
        "values": [[1.5, 2], [3, -4]],
        "times": [MARCH, MARCH + 1],
        "attributes": {"ele": [None, 7], "name": ["Café", None], "track": [None, "Out"]},
    }
    with pytest.raises(MalformedBody, match="DOCTYPE"):
        learnt(GPX.replace("<gpx", '<!DOCTYPE gpx [<!ENTITY a "b">]><gpx'), media.GPX)


def test_arff_keeps_its_declared_types():
    found = learnt(ARFF, media.ARFF)
    assert (found["features"], found["times"]) == (["leaf size", "n"], [MARCH, MARCH + 86_400])
    assert json.dumps(found["values"]) == "[[1.5, 2.0], [2.5, NaN]]"
    assert found["attributes"] == {"note": ["a, b", "é"], "kind": ["1", "2"]}


@pytest.mark.parametrize(("text", "cause"), [(GPX, "gpx"), (ARFF, "arff"), ("<kml>\n", "XML")])
def test_markup_is_not_taken_for_rows_of_text(text, cause):
    with pytest.raises(MalformedBody, match=cause):
        learnt(text, media.CSV)


@pytest.mark.parametrize(
    ("body", "kind"),
    [(BOOK, media.XLSX), (COLLECTION, media.GEOJSON), (GPX, media.GPX), (ARFF, media.ARFF)],
    ids=["xlsx", "geojson", "gpx", "arff"],
)
def test_damage_gives_only_shoals_own_errors(body, kind):
    rng, body = random.Random(0), body.encode() if isinstance(body, str) else body
    with pytest.raises(ShoalError):
        reading(body[: len(body) // 2], kind)
    for _ in range(150):
        damaged = bytearray(body)
        damaged[rng.randrange(len(body))] = rng.choice(b'\0\n "%,-0<>?@a{')
        with suppress(ShoalError):
            reading(bytes(damaged), kind)


@pytest.mark.parametrize(
    ("encoding", "charset"),
    [("utf-16", None), ("utf-32", None), ("utf-8-sig", "cp1252"), ("cp1252", "Windows-1252")],
)
@pytest.mark.parametrize(
    ("text", "kind"), [("a,town\n1,Zürich\n", media.CSV), ('{"a":1,"town":"Zürich"}', media.JSON)]
)
def test_text_is_in_the_encoding_that_its_mark_or_charset_states(text, kind, encoding, charset):
    found = learnt(text.encode(encoding), kind + (f"; charset={charset}" if charset else ""))
    assert (found["values"], found["attributes"]) == ([[1]], {"town": ["Zürich"]})


def test_an_encoding_is_never_guessed():
    body = "a,town\n1,Zürich\n".encode("cp1252")
    with pytest.raises(MalformedBody, match="--charset"):
        learnt(body)
    with pytest.raises(MalformedBody, match="not ascii"):
        learnt(body, "text/csv; charset=ascii")
    for name in ("klingon", "zlib", "punycode"):
        with pytest.raises(UnsupportedFormat, match=name):
            learnt(body, f"text/csv; charset={name}")


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ('{"indices": [1, 7], "values": [0.5, 2]}', media.JSON),
        ('{"v": {"indices": [1, 7], "values": [0.5, 2]}}', media.JSON),
        ("@relation r\n@attribute a real\n@data\n{0 1.5}\n", media.ARFF),
        ("1 3:0.5 7:2\n0 1:1 2:4\n", media.CSV),
    ],
)
def test_sparse_vectors_are_refused_by_name(body, kind):
    with pytest.raises(ShoalError, match="sparse"):
        learnt(body, kind)


def test_a_sparse_matrix_is_refused_by_name():
    with pytest.raises(InvalidPoint, match="Sparse"):
        bodies_of(sparse.eye_array(3).tocsr())


def test_a_first_row_that_counts_from_one_is_a_point():
    assert learnt("1,2\n1.5,2.5\n")["values"] == [[1, 2], [1.5, 2.5]]


def test_parquet_pages_are_checked():
    options = {"write_page_checksum": True, "compression": "none", "write_statistics": False}
    body, value = as_parquet([{"a": 0x0101010101}], **options), b"\1\1\1\1\1\0\0\0"
    assert body.count(value) == 1
    with pytest.raises(MalformedBody, match="checksum"):
        learnt(body.replace(value, b"\2" + value[1:]), media.PARQUET)


def test_parquet_times_in_int96_reach_the_year_9999():
    rows = [{"a": 1, "valid_to": datetime.datetime(9999, 12, 31)}]
    body = as_parquet(rows, use_deprecated_int96_timestamps=True, store_schema=False)
    assert learnt(body, media.PARQUET)["attributes"] == {"valid_to": ["9999-12-31T00:00:00"]}


def test_no_unnamed_level_of_an_index_is_a_feature():
    frame = pd.DataFrame({"a": [1.5, 2]}, pd.MultiIndex.from_tuples([(5, 7, "x"), (6, 9, "y")]))
    found = learnt(as_parquet(pa.table(frame)), media.PARQUET)
    assert (found["features"], found["attributes"]) == (["a"], {"index_2": ["x", "y"]})


def test_commas_in_json_text_are_not_values(monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 50)
    monkeypatch.setattr(limits, "ROWS", 5)
    rows = [{"a": 1, "text": '\\",[{' * 100 + "\\"}] * 2
    assert learnt(as_json(rows), media.JSON) == learnt(as_ndjson(rows), media.NDJSON)
    with pytest.raises(TooLarge):
        decode(b'["open\n' + b"[" + b"0," * 60, media.NDJSON)


@pytest.mark.parametrize("requests", [[[2**53 + 1, 0.5]], [[0.5], [2**53 + 1]], [[2**53 + 1], [7]]])
def test_a_long_id_is_exported_exactly(client, requests):
    for ids in requests:
        client.post("/v1/streams/s/points", json=[{"id": id, "a": 1} for id in ids])
    csv, parquet = (
        client.get("/v1/streams/s/points", headers={"Accept": kind}).content
        for kind in (media.CSV, media.PARQUET)
    )
    assert b"9007199254740993" in csv
    exported = pyarrow.parquet.read_table(pa.BufferReader(parquet))["id"].to_pylist()
    assert list(map(str, exported)) == [str(id) for ids in requests for id in ids]


@pytest.mark.parametrize(
    "last",
    [
        {"x": 1, "y": 2.5, "id": 2**70, "a b": {"c": [None]}},
        {"a b": "é", "id": 7.0, "y": None, "x": "3"},
        {"x": 1, "id": 5, "a b": ""},
        {"x": 1, "y": 2, "id": 5, "a b": True, "new": "field"},
    ],
)
def test_many_lines_of_ndjson_read_as_the_same_json_does(last):
    rows = [{"x": i, "y": i / 2, "id": i, "a b": "text"} for i in range(600)] + [last]
    one, other = learnt(as_ndjson(rows), media.NDJSON), learnt(as_json(rows), media.JSON)
    assert json.dumps(one) == json.dumps(other)
    by_columns = ndjson.read(as_ndjson(rows)).objects is None
    assert by_columns == (last.keys() == rows[0].keys())
