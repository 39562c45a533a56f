import gzip

from playwright.sync_api import expect

from tests.service.dashboard.conftest import KEY
from tests.service.dashboard.pages import card, downloaded_rows, drop, send, three_groups
from tests.service.processes import wait_until
from tests.shoal.formats.test_documents import workbook


def test_a_newcomer_with_a_key_drops_a_file_and_tries_the_api(visit, locked_server):
    page = visit(locked_server, "/", expecting="401|409")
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
        assert stranger.post("/dashboard/streams/Grosse-1/scene", json={}).status_code == 401

    page.get_by_role("link", name="API").click()
    page.get_by_text("List Streams").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"name": "Grosse-1"')

    for title, answer in [("Change Stream", '"half_life": 100000'), ("Name Cluster", '"example"')]:
        operation = page.locator(".opblock", has_text=title)
        operation.get_by_text(title).click()
        operation.get_by_role("button", name="Execute").click()
        expect(operation.locator(".live-responses-table")).to_contain_text(answer)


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


def test_the_demo_feeds_a_stream_of_its_own_until_it_is_stopped_or_deleted(visit, server, api):
    send(api, "demo", [[1, 2]])
    page = visit(server, "/#/", expecting="404")
    page.get_by_role("button", name="Start the demo").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("demo-2")
    page.reload()
    before = api.get("/v1/streams/demo-2").json()["seen"]
    with page.expect_response("**/demo-2/points*"):
        expect(page.get_by_text("This tab is feeding")).to_be_visible()
    assert api.get("/v1/streams/demo-2").json()["seen"] > before
    assert api.get("/v1/streams/demo").json()["seen"] == 1

    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("This tab is feeding")).to_have_count(0)
    wait_until(lambda: api.get("/v1/streams/demo-2").status_code == 404)

    page.get_by_role("button", name="Start the demo").click()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("This tab is feeding")).to_have_count(0)
