"""Ordinary files with no options, and the dry run."""

import json

import pytest

from tests.shoal.formats.test_documents import ARFF, BOOK, COLLECTION, GPX


@pytest.mark.parametrize(
    ("content", "field", "values"),
    [
        (BOOK, "a", [1.234, 0.1]),
        (COLLECTION, "lat", [1.5, 3]),
        (json.dumps(json.loads(COLLECTION), indent=1), "lat", [1.5, 3]),
        (GPX, "lat", [1.5, 3]),
        (ARFF, "n", [2, None]),
        ("a\ttown\r\n1\tKöln\r\n".encode("utf-16"), "town", ["Köln"]),
    ],
    ids=["xlsx", "geojson", "indented", "gpx", "arff", "utf-16"],
)
def test_a_format_is_known_by_its_content(shoal, name, write, stored, content, field, values):
    shoal("send", name, write("file", content))
    assert stored(field) == values


def test_a_charset_holds_for_every_part(shoal, name, write, stored, small_parts):
    file = write("a.csv", ("a;town\n" + "1,5;Besançon €\n" * 6000).encode("cp1252"))
    assert "--charset" in shoal("send", name, file, code=1).stderr
    assert "Read 6,000 rows" in shoal("send", name, file, "--charset=cp1252", "--dry-run").stdout
    shoal("send", name, write("b.csv", file.read_bytes()[:307]), "--charset=cp1252")
    assert stored("town") == ["Besançon €"] * 20


def test_a_send_gives_its_reasons_and_counts_what_it_filled(shoal, name, write):
    said = shoal("send", name, write("a.csv", "zip,a,b\n10115,1,2\n10117,3,\n")).stdout
    assert "zip: attribute (its name marks a code)" in said
    assert "filled 1 blank cell" in said


def test_a_dry_run_reads_every_part_and_sends_nothing(shoal, name, write, http, small_parts):
    file = write("a.csv", "lon,lat\n" + "1.5,2\n" * 500 + "1.5,x\n")
    result = shoal("send", name, file, "--dry-run", code=1)
    assert "haversine (the features are" in result.stdout
    assert "Row 500 (line 502): field 'lat'" in result.stderr
    found = json.loads(shoal("send", name, file, "--dry-run", "--skip-bad-rows", "--json").stdout)
    assert (found["rows"], found["bad_rows"][0]["row"]) == (501, 500)
    assert http.get(f"/v1/streams/{name}").status_code == 404


def test_the_order_of_dates_is_settled_for_a_column_of_any_name(shoal, name, write, small_parts):
    doubtful = "Sold,a\n" + "01/02/2026,1.5\n" * 200
    for text, roles in (doubtful, {}), (doubtful + "13/02/2026,1\n", {"time": "Sold"}):
        result = shoal("send", name, write("a.csv", text), "--dry-run", "--json")
        assert json.loads(result.stdout)["roles"] == roles


@pytest.mark.parametrize("options", [[], ["--json"], ["--dry-run"]])
def test_skipping_every_row_is_a_failure(shoal, name, write, options):
    file = write("a.csv", "a,b\n1 kg,2\n3 kg,4\n")
    shoal("send", name, file, "--skip-bad-rows", *options, code=1)
