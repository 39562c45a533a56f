"""The server's messages about a file, as Add data rewords them."""

import json
import re

from shoal import limits
from tests.shoal.formats.test_documents import workbook

CSV, JSON = "text/csv", "application/json"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
API_WORDS = re.compile(r'--\w|Content-Type|`|with "|[Cc]reate the stream|Row 0|\bfield |\bbody\b')
DAYS = "".join(f"2026-01-{day:02},{day}.5\n" for day in range(1, 29))

# A file, its type, the dialog's settings, and something that the dialog then says.
CASES = [
    ("caf\xe9,a\nx,1\n".encode("cp1252"), CSV, {}, "choose its own under “Encoding”."),
    ('a,b\n"1,234",x\n', CSV, {}, "Say which under “Decimal mark”."),
    ("price\n1,5\n2,5\n", CSV, {}, "choose Semicolon under “Separator”."),
    ("time,a\n46000,1\n46001,2\n", CSV, {}, "say so under “Dates”."),
    ("time,a\n1/2/2026,1\n", CSV, {}, "Choose the order under “Dates”."),
    ("lat,lon\n1,\n2,3\n", CSV, {}, "column 'lon' is blank."),
    ("a,b\n1,\n2,\n", CSV, {"features": ["a", "b"]}, "is missing in every row"),
    ("a,b\n1,2\n3,4\n5,6\n7,8 kg\n", CSV, {"features": ["a", "b"]}, "as an attribute."),
    ("a,b", CSV, {}, "has no rows."),
    ("", CSV, {}, "The file holds no rows."),
    ('<gpx version="1.1"></gpx>\n', CSV, {}, "fits its contents."),
    ('<gpx version="1.1"></gpx>\n', JSON, {}, "The file is not JSON."),
    ('[{"a": 1}]\n', CSV, {}, "fits its contents."),
    (b"PK\x03\x04\0\0", CSV, {}, "or xlsx."),
    ('{"a": 1}\n{"a": 2}\n', JSON, {}, "name it .ndjson."),
    ("a,b\n", JSON, {}, "fits its contents."),
    (workbook(One=[["a"], [1]]), f"{XLSX}; sheet=two", {}, "has no sheet 'two'"),
    ("a,b,c\n1,2,3\n", CSV, {"metric": "haversine"}, "Choose another distance."),
    ("a,b,c\n1,2,3\n", CSV, {"metric": "haversine", "features": list("abc")}, "just two features"),
    (f"at,a\n{DAYS},1\n", CSV, {}, "since some cells are blank"),
    (f"at,a\n{DAYS}soon,1\n", CSV, {}, "since a row has 'soon'"),
    (f"at,a\n{DAYS}soon,1\n", CSV, {"half_life": "1d"}, "Use it as Time, or count in rows."),
    ("a,b\n1,2\n", CSV, {"half_life": 0}, "Half-life: "),
    ("a,b\n1,2\n", CSV, {"by": "a", "features": ["a"]}, "under “One model for” cannot"),
    ("a,b\n1,x\n2,\n", CSV, {"by": "b"}, "which model the row goes to"),
    ("a,b\n1,x\n", CSV, {}, "It holds text or labels"),
    ("a,b\n1,x\n", CSV, {"features": ["a"], "columns": {"label": "b"}}, "Your choice"),
    ("a\n" + "1\n" * 51, CSV, {}, "A file may hold 50 rows"),
]

REWORD = """async (cases) => {
    const { REWORDINGS, reworded } = await import("./static/upload/wording.js");
    const unused = new Set(REWORDINGS.map(([said]) => said));
    for (let text of cases.flat())
        for (const [said, instead] of REWORDINGS) {
            if (said.test(text)) unused.delete(said);
            text = text.replace(said, instead);
        }
    return [cases.map((messages) => messages.map(reworded).join(" ")), [...unused].map(String)];
}"""


def messages(client, content, kind, settings):
    query, headers = {"settings": json.dumps(settings)}, {"Content-Type": kind}
    answer = client.post("/v1/preview", content=content, params=query, headers=headers).json()
    if "detail" in answer:
        return [answer["detail"]]
    return [each["reason"] for each in answer["bad_rows"] + answer["columns"]]


def test_every_rewording_fits_a_message_and_none_leaves_the_apis_words(
    client, visit, server, monkeypatch
):
    monkeypatch.setattr(limits, "ROWS", 50)
    said = [messages(client, *case) for *case, _ in CASES]
    texts, unused = visit(server, "/#/").evaluate(REWORD, said)
    pairs = zip(texts, CASES, strict=True)
    assert [text for text, case in pairs if case[-1] not in text or API_WORDS.search(text)] == []
    assert unused == []
