import numpy as np
from playwright.sync_api import expect

from tests.service.dashboard.pages import card, create, send


def readings(pumps, count, level=0.0):
    noise = np.random.default_rng(count).normal(0, 0.1, (count * len(pumps), 2))
    return [
        {"pump": pump, "flow": level + a, "heat": b}
        for pump, (a, b) in zip(pumps * count, noise.tolist(), strict=True)
    ]


def test_a_fleet_is_one_entry_with_its_troubled_members_first(visit, server, api):
    create(api, "pumps", readings([10, 9, 2, 30, 31], 200), by="pump")
    send(api, "pumps", readings([30], 6, level=9) + readings([30], 60) + readings([31], 8, level=9))
    page = visit(server, "/#/pumps", width=390)
    members = card(page, "Members").get_by_role("link")
    expect(members.locator("b")).to_have_text([f"pump {n}" for n in (31, 30, 2, 9, 10)])
    expect(members.first).to_contain_text("flow is high")
    expect(members.nth(1)).to_contain_text("1 incident, ended")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_label("Find a member").fill("3")
    expect(members).to_have_count(2)

    members.first.click()
    expect(page.get_by_role("status")).to_contain_text("An incident has been open")
    page.get_by_role("button", name="1 stream").click()
    entry = page.get_by_role("navigation", name="Streams").get_by_role("link")
    expect(entry).to_contain_text("5 members")
    expect(entry).to_contain_text("1 open incident")
    expect(entry).to_have_attribute("aria-current", "page")
    page.get_by_role("heading", level=1).get_by_role("link").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("Its 5 members")
