"""The preview of a dropped file, and uploads that do not go to plan."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from shoal import limits
from tests.service.dashboard.pages import card, drop, send, three_groups


@pytest.fixture
def page(visit, server):
    page = visit(server, "/#/", expecting="4[0-9][0-9]|ERR_")
    expect(page.get_by_text("Drop a file")).to_be_visible()
    return page


def table(header, rows):
    return "\n".join([header, *rows, ""]).encode()


def test_the_stream_is_made_as_the_preview_shows_and_the_user_changes_it(page, api):
    rows = [
        f"0{1 + i % 9}/02/2026,{a:.3f},{b:.3f},{2000 + i % 5},<i>k{i % 3}</i>"
        for i, (a, b) in enumerate(three_groups(60))
    ]
    rows[1] = rows[1].replace("<i>k1</i>", '"two\nlines"')
    rows[4] = "01/02/2026,oops,1,2000,k"
    dialog = drop(page, "sales.csv", table("Sales\n\nDate,a,b,year,<b>kind</b>", rows))

    def role(name):
        return dialog.get_by_label(f"Use {name} as")

    expect(card(dialog, "Bad rows").get_by_role("listitem")).to_have_text(
        "Row 8Column 'a' has 'oops', which is not a number."
    )
    expect(dialog.get_by_role("row", name="year")).to_contain_text("It is a part of a date")
    expect(dialog.get_by_role("row", name="<b>kind</b>")).to_contain_text("<i>k0</i>")
    expect(dialog.get_by_role("row", name="01/02/2026")).to_contain_text("under “Dates”")
    dialog.get_by_label("Dates", exact=True).select_option("day_first")
    expect(role("Date")).to_have_value("time")

    role("a").select_option("attribute")
    expect(card(dialog, "Bad rows")).to_have_count(0)
    role("b").select_option("attribute")
    expect(dialog.get_by_role("alert")).to_have_text("Use at least one column as a feature.")
    dialog.get_by_role("button", name="Undo my changes").click()
    expect(role("a")).to_have_value("feature")
    role("year").select_option("feature")
    role("<b>kind</b>").select_option("label")
    dialog.get_by_label("Unit of the half-life").select_option("d")
    dialog.get_by_label("Half-life", exact=True).fill("30")
    dialog.get_by_label("Distance").select_option("cosine")
    expect(dialog).to_contain_text("3 features")
    assert api.get("/v1/streams/sales").status_code == 404

    dialog.get_by_role("button", name="Skip 1 row and cluster").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("sales")
    made = api.get("/v1/streams/sales").json()
    assert (made["seen"], made["features"], made["metric"]) == (59, ["a", "b", "year"], "cosine")
    assert made["roles"] == {"time": "Date", "label": "<b>kind</b>"}
    assert made["settings"]["half_life"] == "30d"
    assert made["clock"] == datetime(2026, 2, 9, tzinfo=UTC).timestamp()


def test_a_refusal_speaks_of_the_dialogs_own_controls(page, api):
    for name, size, reason in [
        ("sheet.pdf", None, "not a known kind of file"),
        ("it's big.csv", limits.BODY_BYTES + 1, "shoal send it-s-big './it'\\''s big.csv'"),
    ]:
        expect(drop(page, name, b"", size)).to_contain_text(reason)
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_have_count(0)

    asking = drop(page, "f.csv", b'a,b\n"1,234",x\n')
    expect(asking.locator(".notice, .caution")).to_contain_text("Say which under “Decimal mark”.")
    expect(asking.locator(".asked")).to_have_attribute("name", "decimal")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)

    dialog = drop(page, "f.csv", b"a,b,c\n91,2,3\n95,3,4\n")
    dialog.get_by_label("Distance").select_option("haversine")
    expect(dialog.get_by_role("alert")).to_contain_text("Choose another distance.")
    dialog.get_by_label("Distance").select_option("auto")
    dialog.get_by_label("Use c as").select_option("attribute")
    dialog.get_by_label("Distance").select_option("haversine")
    expect(card(dialog, "Bad rows")).to_contain_text("No row can be read")
    expect(dialog.get_by_role("button", name="Cluster")).to_be_disabled()
    assert api.get("/v1/streams/f").status_code == 404


def test_an_upload_that_is_stopped_or_cut_off_leaves_nothing_in_the_way(page, api, devtools):
    content = table("a,b", [f"{a},{b}" for a, b in three_groups(1200)])
    devtools.send("Network.enable")

    def set_network(rate=-1):
        rates = {"uploadThroughput": rate, "downloadThroughput": -1, "latency": 0}
        devtools.send("Network.emulateNetworkConditions", {"offline": False, **rates})

    def start_slowly():
        set_network()
        dialog = drop(page, "slow.csv", content)
        expect(dialog).to_contain_text("1,200 rows")
        set_network(rate=2000)
        dialog.get_by_role("button", name="Cluster").click()
        expect(dialog.get_by_role("status")).to_contain_text("Sending")

    start_slowly()
    with page.expect_event("requestfailed", lambda request: "/upload" in request.url):
        page.keyboard.press("Escape")
    start_slowly()
    page.reload()
    expect(page.get_by_text("Drop a file")).to_be_visible()
    set_network()
    page.route("**/upload?*", lambda route: route.abort("connectionreset"), times=1)
    dialog = drop(page, "slow.csv", content)
    dialog.get_by_role("button", name="Cluster").click()
    expect(dialog.get_by_role("alert")).to_contain_text("The connection broke off")
    assert api.get("/v1/streams/slow").status_code == 404

    send(api, "taken", [[1, 2]])
    dialog.get_by_label("Stream name").fill("taken")
    dialog.get_by_role("button", name="Cluster").click()
    expect(dialog.get_by_role("alert")).to_contain_text("There is already a stream taken")
    dialog.get_by_label("Stream name").fill("slow")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("slow")
    assert [api.get(f"/v1/streams/{n}").json()["seen"] for n in ("slow", "taken")] == [1200, 1]
    expect(drop(page, "slow.csv", content).get_by_label("Stream name")).to_have_value("slow-2")


def test_a_column_makes_a_fleet_and_a_headerless_table_has_columns_to_choose(page, api):
    rows = [f"{a:.3f},{b:.3f},{4711 + i % 2}" for i, (a, b) in enumerate(three_groups(40))]
    dialog = drop(page, "shops.csv", table("a,b,Filiale", rows))
    dialog.get_by_label("One model for").select_option("Filiale")
    expect(dialog).to_contain_text("2 streams, of about 20 rows each.")
    dialog.get_by_role("button", name="Cluster").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("shops")
    member = api.get("/v1/streams/shops:4712").json()
    assert (member["seen"], member["features"]) == (20, ["a", "b"])

    dialog = drop(page, "bare.csv", table(rows[0], rows[1:]))
    dialog.get_by_label("Use x2 as").select_option("label")
    expect(dialog).to_contain_text("2 features")
    dialog.get_by_role("button", name="Cluster").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("bare")
    made = api.get("/v1/streams/bare").json()
    assert (made["features"], made["roles"]) == (["x0", "x1"], {"label": "x2"})
