import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

from tests.service.dashboard.pages import (
    card,
    colours_at,
    create,
    cut_off,
    figure,
    pixel_at,
    send,
    three_groups,
)

MARKUP = '<a href="/x">a</a> <b>&amp;</b>'


def test_a_stream_is_followed_until_it_is_deleted(visit, server, api):
    create(api, "followed", three_groups(), denstream={"epsilon": 1, "link": "epsilon"})
    page = visit(server, "/#/followed", expecting="404|ERR_FAILED")
    points, clusters = card(page, "Points"), card(page, "Clusters")
    expect(points.locator(".annotation")).to_have_count(3)
    colours = colours_at(points)
    assert pdist(colours).min() > 50
    assert not colours_at(points, [(10, 10)]).any()

    send(api, "followed", np.vstack([three_groups(900)[::3] + 10, [[-4, -4]]]))
    expect(points.locator(".annotation")).to_have_count(4)
    expect(clusters).to_contain_text("4 clusters")
    expect(card(page, "Events").get_by_role("listitem").first).to_contain_text("appeared")
    expect(page.get_by_role("link", name="followed")).to_contain_text("/s")
    assert colours_at(points) == pytest.approx(colours, abs=8)
    assert colours_at(points, [(10, 10)]).any()

    page.route("**/v1/**", lambda route: route.abort())
    expect(page.get_by_text("The server does not answer")).to_be_visible()
    page.unroute("**/v1/**")
    api.delete("/v1/streams/followed")
    expect(page.get_by_text("This stream has been deleted")).to_be_visible()
    expect(page.get_by_text("The server does not answer")).to_be_hidden()


def test_users_text_stays_text_and_the_keyboard_is_enough(visit, server, api):
    rows = [{MARKUP: a, "y": b, "text": MARKUP} for a, b in three_groups()]
    create(api, "markup", rows)
    page = visit(server, "/#/markup")
    points, clusters = card(page, "Points"), card(page, "Clusters")
    expect(points.locator(".xtitle")).to_have_text(MARKUP)

    clusters.get_by_role("listitem").get_by_role("button").first.focus()
    page.keyboard.press("Enter")
    expect(clusters.locator(".members").get_by_role("cell", name=MARKUP, exact=True)).to_have_count(
        5
    )
    page.keyboard.press("Tab")
    page.keyboard.type("<i>mine</i>\n")
    expect(points.locator(".annotation").first).to_have_text("<i>mine</i>")
    expect(card(page, "Events")).to_contain_text("<i>mine</i>")
    named = [c["name"] for c in api.get("/v1/streams/markup/clusters").json()["clusters"]]
    assert named.count("<i>mine</i>") == 1

    points.locator(".nsewdrag").hover(position=pixel_at(points, 10, 0))
    expect(points.get_by_role("tooltip")).to_contain_text(MARKUP)
    card(page, "Top outliers").get_by_role("button").first.click()
    expect(page.get_by_role("dialog").get_by_role("definition").nth(2)).to_have_text(MARKUP)
    page.keyboard.press("Escape")
    expect(page.locator("svg a, a[href='/x'], i:not(.swatch)")).to_have_count(0)

    before = np.ptp(figure(points, "plot.layout.yaxis.range"))
    points.get_by_label("Zoom in").press("Enter")
    expect(points.get_by_role("button", name="Reset")).to_be_visible()
    assert np.ptp(figure(points, "plot.layout.yaxis.range")) == pytest.approx(0.6 * before)
    points.locator(".nsewdrag").dblclick(position={"x": 20, "y": 20})
    expect(points.get_by_role("button", name="Reset")).to_be_hidden()
    page.get_by_role("button", expanded=True).click()
    points.locator(".nsewdrag").click(position=pixel_at(points, 0, 10))
    [chosen] = api.post("/v1/streams/markup/predict", json=[[0, 10]]).json()["cluster"]
    expect(page.get_by_role("button", expanded=True).locator(".id")).to_have_text(str(chosen))


def test_streams_of_every_shape_fit_a_phone(visit, server, api):
    rng = np.random.default_rng(0)
    create(api, "single", rng.normal(size=(50, 1)))
    create(api, "embeddings", rng.normal(size=(60, 384)), metric="cosine")
    create(api, "young", [[1, 2]])
    create(api, "words", [{"colour": "red"}])
    page = visit(server, "/#/words", width=375, scheme="dark")

    for name, text in {
        "single": "arrival order (seq)",
        "embeddings": "Islands",
        "young": "Warming up",
        "words": "no numeric feature",
    }.items():
        page.get_by_role("button", name="streams").click()
        page.get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == 375

    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="Light").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_many_streams_with_long_names_can_be_found_on_a_phone(visit, server):
    names = [f"north-sea-platform-compressor-{n:03}" for n in range(200)]
    page = visit(server, "/#/", width=390)
    listing = {"streams": [{"name": name, "seen": 1} for name in names]}
    page.route("**/v1/streams*", lambda route: route.fulfill(json=listing))
    page.get_by_role("button", name="200 streams").click()
    last = page.get_by_role("link", name=names[-1])
    last.scroll_into_view_if_needed()
    assert not cut_off(last.locator("b"))
    expect(page.get_by_label("Filter streams")).to_be_in_viewport(ratio=1)
    page.get_by_label("Filter streams").fill("-042")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(1)


def test_a_hidden_tab_asks_for_nothing(visit, server):
    page = visit(server, "/#/")
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    turn = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(turn, True)
    asked = []
    page.route("**/v1/**", lambda route: (asked.append(route.request.url), route.fallback()))
    page.clock.run_for(30_000)
    page.evaluate("fetch('v1/algorithms').then(() => {})")  # any request of its own came before
    assert asked == [f"{server.url}/v1/algorithms"]
    with page.expect_request("**/v1/streams*"):
        page.evaluate(turn, False)
