"""CSV as people save it."""

import pytest

from shoal.errors import InvalidPoint, MalformedBody, ShoalError
from tests.shoal.formats.files import exactly, learnt, reading

CLEAN = 'id,a,b,kind\n1,1.5,-2,taxi\n2,1234.5,4.25,"bus, red"\n3,7,0.5,café\n'
SEMICOLONS = "id;a;b;kind\n1;1.5;-2;taxi\n2;1234.5;4.25;bus, red\n3;7;0.5;café\n"
COMMAS = SEMICOLONS.replace(".", ",")
EXPECTED = {
    "features": ["a", "b"],
    "values": [[1.5, -2.0], [1234.5, 4.25], [7.0, 0.5]],
    "times": None,
    "attributes": {"id": [1, 2, 3], "kind": ["taxi", "bus, red", "café"]},
}
SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n2", "\n\n  \n,,,\n2") + ",,,\n\n",
    "rows of separators": CLEAN + ",,,\n, ,,\n",
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "pipes": SEMICOLONS.replace(";", "|"),
    "spaces": CLEAN.replace(",", ", ").replace("bus,  ", "bus, ").replace("taxi", "taxi "),
    "separator line": "sep=;\n" + SEMICOLONS,
    "final separator": CLEAN.replace("\n", ",\n"),
    "final separator in rows": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "final separator in header": CLEAN.replace("kind", "kind,"),
    "title": "Trips, March\n\n" + CLEAN,
    "padded title": "Trips;;;\n;;;\nRows:;3;;\n" + SEMICOLONS,
    "comment": "# from the depot\n" + CLEAN,
    "groups": ",Place,,Other\n" + CLEAN,
    "decimal commas": COMMAS,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("1234.5", '"1234,5"'),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": COMMAS.replace("1234", "1.234"),
    "thousands spaces": COMMAS.replace("1234", "1\N{NARROW NO-BREAK SPACE}234"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "index": ',id,a,b,kind\n0,1,1.5,-2,taxi\n1,2,1234.5,4.25,"bus, red"\n2,3,7,.5e0,café\n',
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_reads_as_the_clean_one(name):
    assert exactly(learnt(SAVED[name])) == exactly(EXPECTED)


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("1.5,2.5\n3.5,4.5", ["x0", "x1"]),
        ("1,5;2,5\n3,5;4,5", ["x0", "x1"]),
        ("1.5e+00 2.5e+00\n3.5  4.5 \n", ["x0", "x1"]),
        ("# made by hand\n1.5,2.5\n3.5,4.5", ["x0", "x1"]),
        ("1.5,2.5,setosa\n3.5,4.5,setosa", ["x0", "x1"]),
        ("# a,b\n1.5,2.5\n3.5,4.5", ["a", "b"]),
        ("0,1\n1.5,2.5\n3.5,4.5", ["0", "1"]),
        (",0,1\n0,1.5,2.5\n1,3.5,4.5", ["0", "1"]),
        ("Unnamed: 0,a,b\n0,1.5,2.5\n1,3.5,4.5", ["a", "b"]),
        ("land,2025,2026\nFR,1.5,2.5\nDE,3.5,4.5", ["2025", "2026"]),
        ('v\n"[1.5, 2.5]"\n[3.5 4.5]', ["v0", "v1"]),
    ],
)
def test_headers(text, features):
    found = learnt(text)
    assert (found["features"], found["values"]) == (features, [[1.5, 2.5], [3.5, 4.5]])


def test_a_file_with_no_header_is_matched_by_position():
    assert learnt("0,1\n2,3", features=["lat", "lon"])["values"] == [[0, 1], [2, 3]]
    assert learnt("0,1\n2,3", "text/csv; header=present")["values"] == [[2, 3]]
    assert learnt("0,1\n2.5,3.5", "text/csv; header=absent")["values"] == [[0, 1], [2.5, 3.5]]


def test_names_match_in_any_case_and_spacing():
    found = learnt(" LAT ,Wind Speed,TIME\n1,2,3", features=["lat", "wind_speed"])
    assert (found["values"], found["times"]) == ([[1, 2]], [3])


def test_a_file_of_text_alone_has_a_header():
    assert learnt("Weather\nsky,wind\nsunny,TRUE\nrainy,False")["attributes"] == {
        "sky": ["sunny", "rainy"],
        "wind": [True, False],
    }


@pytest.mark.parametrize(
    "cells",
    [["01234", "90210"], ["192.168.100.200", "10.100.100.100"], ["NA", "DE"], ["3rd", "4th"]],
)
def test_text_that_resembles_numbers_stays_text(cells):
    assert learnt("a,k\n1,{}\n2,{}".format(*cells))["attributes"] == {"k": cells}


def test_each_id_keeps_its_own_type():
    ids = learnt("a,id\n1,7\n1,007\n1,12\n1,a7\n1,\n1,2.5\n1,18446744073709551615")["attributes"]
    assert exactly(ids) == exactly({"id": [7, "007", 12, "a7", None, "2.5", 2**64 - 1]})


@pytest.mark.parametrize("row", [0, 1, 4999])
@pytest.mark.parametrize("cell", ["oops", "#DIV/0!", "1.2.3", "n/a", "", "inf", "0x10", "10²"])
def test_one_bad_cell_is_named_by_row_and_column(row, cell):
    lines = [f"a,{i}" for i in range(5000)]
    lines[row] = f"a,{cell}"
    with pytest.raises(InvalidPoint, match=rf"Row {row} \(line {row + 2}\): field 'v'"):
        learnt("kind,v\n" + "\n".join(lines), missing="error")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("v\noops\n1", r"Row 0 \(line 2\)"),
        ("oops,2\n3,4\n5,6", r"Row 0 \(line 1\).*'oops' in column 1"),
        ('Title\n\na,b\n1,"x\ny"\n\nbad,z\n3,w', r"Row 1 \(line 7\)"),
        ("a,b\nkg,m\n1,2\n3,4", "has 'kg'"),
        ("a,b\n12 kg,1\n13.5 kg,2", "with no unit"),
        ("a,b\n$12,1\n$13,2", "with no unit"),
        ("a,b\n(12),1\n(13),2", "not a number"),
        ("a,b\n1,2\n3\n5,6", r"line 3\): the point has one cell, '3', but the header has 2"),
        ("a,b\n1,2\n3,4,5\n5,6", "has 3 cells"),
        ("a,b\n1,2,3\n3,4,5\n5,6,7", "has 3 cells"),
        ("k,v\na,1\nb,2\nTotal,3", r"line 4.*sum up"),
        ("a,time\n1,46082\n2,46083.5", "spreadsheet's day number"),
        ("a,a\n1,2", "2 columns are named 'a'"),
        ('a,b\n"1,234",5', "may mark decimals or thousands"),
        ("a;b\n1.234;5", "may mark decimals or thousands"),
        ("a;b\n1,5;1\n2,5;1\n3.5;1", "with a decimal comma"),
        ("v\n1,5\n2,5", "decimal commas"),
        ('a,k\n1,"x\n2,y\n3,"z"\n', "Line 2 opens a quote"),
        ("a,b\n", "no points"),
        ("", "no points"),
        ("a,b1,23,4", "--data-binary"),
        ('{"a": 1, "b": 2}\n{"a": 1, "b": 2}', "looks like JSON"),
    ],
)
def test_what_is_wrong_or_unclear_is_refused_with_the_cause(text, cause):
    with pytest.raises(ShoalError, match=cause):
        learnt(text)


def test_the_decimal_mark_comes_from_other_columns_or_the_sender():
    assert learnt("a;b\n1,234;0,5")["values"] == [[1.234, 0.5]]
    assert learnt("a;b\n1.234;0,5")["values"] == [[1234, 0.5]]
    assert learnt("a;b\n1,234;0.5")["values"] == [[1234, 0.5]]
    assert learnt("a,b\n1.234,5")["values"] == [[1.234, 5]]
    assert learnt("a;b\n1,234;5", "text/csv; decimal=comma")["values"] == [[1.234, 5]]


def test_missing_cells_follow_the_streams_setting():
    _, _, found = reading("a,b\n1,2\nNA,3\n,4\n5,null", "text/csv", missing="skip")
    assert (found.faults, list(found.incomplete)) == ({}, [1, 2, 3])


def test_times():
    assert learnt("a,time\n1,20260301\n2,20260302")["times"] == [1772323200, 1772409600]
    assert learnt("a,time\n1,5\n2,20260302\n3,1772409600.5")["times"] == [5, 20260302, 1772409600.5]
    assert learnt("a,time\n1,46082", "text/csv; dates=unix")["times"] == [46082]
    assert learnt("a;time\n1;1772323200,5")["times"] == [1772323200.5]
    assert learnt("a,time\n1,01/03/2026", "text/csv; dates=day_first")["times"] == [1772323200]
    with pytest.raises(InvalidPoint, match=r"line 4.*20261301.*not a time"):
        learnt("a,time\n1,20260301\n2,20260302\n3,20261301")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_encodings_that_nothing_states_are_refused(encoding):
    with pytest.raises(MalformedBody, match="not UTF-8"):
        learnt(CLEAN.encode(encoding))


def test_a_feature_is_read_as_numbers_though_it_looks_like_codes():
    assert learnt("hour\n08\n09", features=["hour"])["values"] == [[8], [9]]


@pytest.mark.parametrize(
    "text",
    [
        "k,,m\na,b,c\nd,e,f\ng,h,i",
        "k,,v\na,b,NA\nd,e,\ng,h,1",
        "k,l,m,n,v\na,,,,1\nd,,,,2\ng,h,i,j,3",
    ],
)
def test_no_row_is_passed_over_as_a_title(text):
    assert reading(text, "text/csv")[2].batch.attributes["k"] == ["a", "d", "g"]
