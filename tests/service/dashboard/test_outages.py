"""The live view when the server hangs or drops out, and when what it showed is gone."""

import signal

import numpy as np
from playwright.sync_api import expect

from tests.service.dashboard.pages import card, create, poll_now, three_groups

NAME, LINK = "plant:7@north", "/#/plant%3A7%40north"


def names(api):
    return [c["name"] for c in api.get(f"/v1/streams/{NAME}/clusters").json()["clusters"]]


def ending_at(a):
    points = np.vstack([three_groups(), [[a, 0]]])
    return [{"a": x, "b": y} for x, y in points.tolist()]


def test_a_page_outlasts_a_hung_server_an_outage_and_its_stream(visit, server, api):
    create(api, NAME, ending_at(90))
    page = visit(server, LINK, expecting="ERR_FAILED|404|409")
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)
    clusters, banner = card(page, "Clusters"), page.locator("#offline")
    clusters.get_by_role("listitem").first.click()
    name = clusters.get_by_role("textbox")
    expect(page.locator(".facts .rate")).to_be_visible()

    server.process.send_signal(signal.SIGSTOP)  # it takes connections, and answers none
    try:
        with page.expect_request("**/v1/streams?*"):
            poll_now(page)
        page.clock.fast_forward(2000)
        expect(banner).to_be_hidden()
        page.clock.fast_forward(10_000)
        expect(banner).to_contain_text("The server does not answer. This page is as of")
        expect(page.locator(".facts .rate")).to_be_hidden()
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(banner).to_be_hidden()

    page.route("**/streams/**", lambda route: route.abort())
    name.fill("Idling")
    name.press("Enter")
    expect(clusters.get_by_role("listitem").first).to_contain_text("Not saved yet")
    expect(clusters.locator(".title").first).to_have_text("Idling")
    assert "Idling" not in names(api)
    page.unroute("**/streams/**")
    page.clock.fast_forward(1000)
    expect(clusters).not_to_contain_text("Not saved")
    assert "Idling" in names(api)

    refusal = {"status": 409, "json": {"detail": "Not now."}}
    page.route("**/clusters/*?*", lambda route: route.fulfill(**refusal), times=1)
    name.fill("Resting")
    name.press("Enter")
    expect(clusters.get_by_role("alert")).to_have_text("The name was not saved. Not now.")
    expect(clusters.locator(".title").first).to_have_text("Idling")
    name.fill("Rest")
    expect(clusters.get_by_role("alert")).to_be_hidden()
    name.press("Escape")

    # The page looks neither while it is gone, nor at a stream that differs in size or shape.
    page.route("**/streams/**", lambda route: route.abort())
    api.delete(f"/v1/streams/{NAME}")
    create(api, NAME, ending_at(-90))
    page.unroute("**/streams/**")
    poll_now(page)
    expect(card(page, "Top outliers").get_by_role("listitem").first).to_contain_text(
        "a is low: -90"
    )
    expect(page.get_by_role("main")).not_to_contain_text("Idling")
    expect(page.get_by_role("button", expanded=True)).to_have_count(0)


def test_an_erased_point_leaves_a_page_that_is_paused(visit, server, api):
    rows = [
        {"id": f"r{i}", "a": a, "b": b, "text": f"{['red', 'green', 'blue'][i % 3]} secret {i}."}
        for i, (a, b) in enumerate(np.vstack([three_groups(), [[90, 0]]]).tolist())
    ]
    create(api, "erasable", rows)
    page = visit(server, "/#/erasable")
    typical = card(page, "Clusters").locator("q").first.inner_text()
    page.get_by_role("button", name="Pause").click()
    card(page, "Clusters").get_by_role("listitem").first.click()
    card(page, "Top outliers").get_by_role("button").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("secret 300.")
    for text in (typical, "secret 300."):
        api.delete("/v1/streams/erasable/points", params={"id": f"r{text.split()[-1][:-1]}"})
        poll_now(page)
        expect(page.locator("body")).not_to_contain_text(text)
    expect(card(page, "Clusters").locator("q")).to_have_count(3)
