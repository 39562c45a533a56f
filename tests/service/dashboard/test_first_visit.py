import gzip
import io
from datetime import UTC, datetime

import numpy as np
from playwright.sync_api import expect

from shoal import limits
from tests.service.dashboard.conftest import KEY
from tests.service.dashboard.pages import card, downloaded_rows, three_groups
from tests.shoal.formats.test_documents import workbook

DROP = """([name, bytes, size]) => {
    const dataTransfer = new DataTransfer();
    const file = new File([new Uint8Array(bytes)], name);
    if (size) Object.defineProperty(file, "size", {value: size});
    dataTransfer.items.add(file);
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def drop(page, name, content, size=None):
    page.evaluate(DROP, [name, list(content), size])
    return page.get_by_role("dialog")


def test_a_newcomer_with_a_key_drops_a_file_and_tries_the_api(visit, locked_server):
    page = visit(locked_server, "/", expecting="401")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("does not accept that key")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_contain_text(f"curl {locked_server.url}/v1/streams/")
    expect(page.get_by_role("main")).to_contain_text("Bearer $SHOAL_API_KEY")

    lines = "a;b\n" + "".join(f"{a:.3f};{b:.3f}\n" for a, b in three_groups())
    drop(page, "Größe 1.CSV.gz", gzip.compress(lines.encode())).get_by_role("textbox").press(
        "Enter"
    )
    expect(card(page, "Clusters")).to_contain_text("3 clusters")
    page.get_by_role("button", name="Export").click()
    assert len(downloaded_rows(page, page.get_by_role("button", name="Download CSV"))) == 300

    with locked_server.client() as stranger:
        assert stranger.post("/dashboard/streams/Gro-e-1/scene", json={}).status_code == 401

    page.get_by_role("link", name="API").click()
    page.get_by_text("List Streams").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"name": "Gro-e-1"')


def test_a_dropped_workbook_of_places_is_measured_on_the_sphere(visit, server, api):
    page = visit(server, "/#/")
    expect(page.get_by_text("Drop a file")).to_be_visible()
    rows = [["lon", "lat"], *(three_groups() / 100).tolist()]
    drop(page, "places.xlsx", workbook(Places=rows)).get_by_role("textbox").press("Enter")
    expect(page.get_by_role("main")).to_contain_text("haversine")

    api.post("/v1/streams/places/points", json={"lat": 0, "lon": 0, "id": 2**53 + 1})
    script = "import('./static/api.js').then((api) => api.get('v1/streams/places/points?last=1'))"
    assert page.evaluate(script)["points"][0]["id"] == "9007199254740993"
    page.goto("about:blank")
    api.delete("/v1/streams/places")


def test_a_refused_file_says_why_and_leaves_nothing(visit, server, api):
    page = visit(server, "/#/", expecting="4[0-9][0-9]")
    expect(page.get_by_text("Drop a file")).to_be_visible()
    for name, size, reason in [
        ("sheet.pdf", None, "not a known kind of file"),
        ("it's big.csv", limits.BODY_BYTES + 1, "shoal send it-s-big './it'\\''s big.csv'"),
    ]:
        expect(drop(page, name, b"", size)).to_contain_text(reason)
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_have_count(0)

    dialog = drop(page, "flawed.csv", b"time,a\n1/2/2026,2\n1/2/2026,4\n1/2/2026,oops\n1/2/2026,8")
    dialog.get_by_text("How to read it").click()
    dialog.get_by_label("dates").select_option("day_first")
    dialog.get_by_role("button", name="Cluster").click()
    expect(dialog.get_by_role("alert")).to_contain_text("oops")
    assert api.get("/v1/streams/flawed").status_code == 404
    dialog.get_by_label("Skip rows").check()
    dialog.get_by_role("button", name="Cluster").click()
    page.get_by_role("dialog", name="Skipped 1 row").get_by_role("button").click()

    array = io.BytesIO()
    np.save(array, three_groups(9))
    page.get_by_role("link", name="Add data").click()
    file = {"name": "flawed.npy", "mimeType": "", "buffer": array.getvalue()}
    page.locator("input[type=file]").set_input_files(file)
    dialog.get_by_role("button", name="Cluster").click()
    expect(dialog.get_by_role("alert")).to_contain_text("There is already a stream flawed")
    flawed = api.get("/v1/streams/flawed").json()
    assert (flawed["seen"], flawed["clock"]) == (3, datetime(2026, 2, 1, tzinfo=UTC).timestamp())
    dialog.get_by_label("Stream name").fill("array")
    dialog.get_by_role("button", name="Cluster").click()
    expect(page.get_by_role("main")).to_contain_text("9 points")

    page.get_by_role("button", name="Delete").click()
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Drop a file")).to_be_visible()
    assert api.get("/v1/streams/array").status_code == 404
