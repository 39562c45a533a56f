import gzip
import json
import subprocess
import sys

import numpy as np
import pytest

from tests.service.processes import wait_until
from tests.shoal.formats.files import WRITERS, as_npy, exactly

pytestmark = pytest.mark.usefixtures("small_parts")

ROWS = [
    {"id": i, "time": 1e9 + i, "v": [i / 7, -1.5], "n": i % 5, "text": f'"],\\\n{{{i}é'}
    for i in range(120)
]
FIELDS = ",".join(ROWS[0])


def expected(rows):
    return exactly([row | {"n": float(row["n"])} for row in rows])


def numbers(count):
    return "id,v\n" + "".join(f"{i},{i}.5\n" for i in range(count))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_arrives_whole(shoal, name, write, stored, kind, zipped):
    body = WRITERS[kind][1](ROWS)
    file = write("no-extension", gzip.compress(body)) if zipped else write(f"a.{kind}", body)
    printed = shoal("send", name, file).stdout
    assert exactly(stored(FIELDS)) == expected(ROWS)
    assert "features:   v0, v1, n\nroles:      id, time\nattributes: text\n" in printed
    assert "Sent 120 rows" in printed


@pytest.mark.parametrize("order", "CF")
def test_npy(shoal, name, write, stored, order):
    matrix = np.arange(600, dtype="f4").reshape(-1, 2).copy(order)
    shoal("send", name, write("a.npy", as_npy(matrix)))
    assert stored("x") == matrix.tolist()


@pytest.mark.parametrize(
    "text",
    ["[1, 2]", "[\n 1,\n 2\n]", '{\n "x": [1, 2]\n}\n', '{"x": [1,\n2]}', "\ufeff [[1, 2]]\n"],
)
def test_json_with_one_point(shoal, name, write, stored, text):
    shoal("send", name, write("a.json", text))
    assert stored("x") == [[1, 2]]


def test_settings_make_a_new_stream_and_must_agree_with_an_old_one(shoal, name, write, http):
    file = write("a.csv", "when,lat,lon,n,id\n2026-03-01,40,-74,3,9\n")
    options = ["--features", "lat, lon", "--time", "when", "--weight", "n", "--id", "none"]
    shoal("send", name, file, *options, "--half-life", "15m", "--set", "denstream.mu=9", "-k", 2)
    about = http.get(f"/v1/streams/{name}").json()
    assert (about["features"], about["roles"]) == (["lat", "lon"], {"time": "when", "weight": "n"})
    settings = about["settings"]
    assert (settings["half_life"], settings["denstream"]["mu"], settings["kmeans"]["k"]) == (
        "15m",
        9,
        2,
    )
    assert json.loads(shoal("send", name, file, "-k", 2, "--json").stdout)["seen"] == 2
    assert "other settings (kmeans)" in shoal("send", name, file, "-k", 3, code=1).stderr


BAD = {
    "csv": ("Title\r\n\r\n" + numbers(300).replace("250.5", "oops").replace("\n", "\r\n"), 254),
    "ndjson": ("\n" + "".join(f'{{"id": {i}, "v": {i}.5}}\n' for i in range(300)), 252),
    "json": (json.dumps([{"id": i, "v": i + 0.5} for i in range(300)], indent=1), 1002),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_cell_far_down_is_named_and_can_be_mended(shoal, name, write, stored, kind):
    text, line = BAD[kind]
    file = write(f"a.{kind}", text.replace("250.5", '"oops"'))
    error = shoal("send", name, file, code=1).stderr
    assert f"Row 250 (line {line}): field 'v' has 'oops'" in error
    assert f"Sent so far: {len(stored('id'))} rows; --resume" in error
    assert "--restart" in shoal("send", name, file, code=1).stderr
    write(file.name, text.replace("oops", "7"))
    shoal("send", name, file, "--resume")
    assert stored("id") == list(range(300))


def test_bad_rows_are_skipped_and_counted_on_request(shoal, name, write, stored):
    text = (
        numbers(300).replace("\n0,0.5", "\n0,x").replace("150,150.5", "150").replace("299.5", "y")
    )
    result = shoal("send", name, write("a.csv", text), "--skip-bad-rows")
    assert stored("id") == [i for i in range(300) if i not in (0, 150, 299)]
    assert "skipped 3 rows" in result.stdout
    assert "Row 150 (line 152): the point has one cell" in result.stderr


def test_a_refused_file_leaves_no_stream_in_the_way(shoal, name, write, stored):
    file = write("a.csv", "a,b\n1,2\n3,\n")
    assert "Nothing was stored" in shoal("send", name, write("b.csv", "a\n1\nx\n"), code=1).stderr
    assert (
        "no column 'c'. There are: a, b" in shoal("send", name, file, "--time", "c", code=1).stderr
    )
    shoal("send", name, file, "--missing", "skip")
    assert stored("a") == [1]


def test_one_reading_holds_for_the_whole_file(shoal, name, write, stored):
    early, late = "01/03/2026;1,234;a7\n" * 200, "14/03/2026;0,5;12\n" * 200
    shoal("send", name, write("a.csv", f"time;v;code\n{early}{late}{early}"))
    first, middle = {"time": 1772323200, "v": 1.234, "code": "a7"}, {"time": 1773446400, "v": 0.5}
    assert stored("time,v,code") == [first] * 200 + [middle | {"code": "12"}] * 200 + [first] * 200


@pytest.mark.parametrize(
    ("row", "option", "cause"),
    [
        ("01/03/2026;1.5", ("--dates", "day_first"), "Line 2"),
        ("5;1,234", ("--decimal", "comma"), "line 2"),
    ],
)
def test_a_file_that_stays_unclear_needs_an_option(shoal, name, write, stored, row, option, cause):
    file = write("a.csv", "time;v\n" + f"{row}\n" * 200)
    error = shoal("send", name, file, "--skip-bad-rows", code=1).stderr
    assert option[0] in error
    assert cause in error
    shoal("send", name, file, *option)
    assert len(stored("v")) == 200


def test_it_says_when_retention_will_drop_the_start(shoal, name, write):
    told = shoal("send", name, write("a.csv", numbers(500)), "--retention", 100).stderr
    assert "keeps about the last 100" in told
    assert "the first 400 rows" in told
    assert "etention" not in shoal("send", name + "2", write("a.csv", numbers(500))).stderr


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("a.csv", "", "holds no points"),
        ("a.csv", "a,b\n", "holds no points"),
        ("a.json", "[]", "holds no points"),
        ("a.json", '[{"a": 1},\n{"a": 2},\n]', "Line 3 is not valid JSON"),
        ("a.csv.gz", gzip.compress(b"a\n1\n" * 99)[:-9], "gzip"),
        ("a.parquet", "a,b\n1,2", "not a whole, valid Parquet"),
        ("a.npy", as_npy(np.ones((9, 2)))[:-8], "not whole"),
        ("a.xlsx", b"PK\x03\x04", "workbook"),
        ("a.csv", numbers(200).encode() + b"7,\xe9\n", "Line 202 is not UTF-8"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read(shoal, name, write, file, content, cause):
    assert cause in shoal("send", name, write(file, content), code=1).stderr


def test_rows_from_a_pipe_go_as_they_come_and_without_numba(shoal, name, http, stored):
    script = "import sys, atexit; from service.cli import app\n"
    script += "atexit.register(lambda: print('numba' in sys.modules)); app()"
    command = [sys.executable, "-c", script, "send", name, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sender:
        sender.stdin.write(numbers(150).encode() + b"150,")
        sender.stdin.flush()
        wait_until(lambda: http.get(f"/v1/streams/{name}").json().get("seen") == 150)
        printed = sender.communicate(b"150.5")[0]
    assert (sender.returncode, printed.split()[-1]) == (0, b"False")
    assert stored("v") == [i + 0.5 for i in range(151)]
