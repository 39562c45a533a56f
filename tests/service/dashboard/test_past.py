"""What the live view says of the past: weights, moments, events, outliers and incidents."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.dashboard.pages import card, create, figure, poll_now, send, three_groups

START = 1_772_352_000  # 2026-03-01 08:00 UTC


def readings(points, first=0):
    """One a minute."""
    return [
        {"time": START + 60 * (first + i), "flow": a, "pressure": 1000 + b}
        for i, (a, b) in enumerate(points.round(2).tolist())
    ]


def test_the_past_can_be_seen_and_oddities_open_to_their_reasons(visit, server, api):
    create(api, "pump", readings(three_groups(600)), half_life="2h")
    [gone] = api.post("/v1/streams/pump/predict", json=[[10, 1000]]).json()["cluster"]
    api.patch(f"/v1/streams/pump/clusters/{gone}", json={"name": "Flushing"})
    calm = three_groups(3000)[np.arange(3000) % 3 != 1]
    send(api, "pump", readings(calm, 600))
    send(api, "pump", readings(np.tile([0, 33.25], (6, 1)), 2600))
    page = visit(server, "/#/pump", zone="Europe/Berlin")
    clusters, weights = card(page, "Clusters"), card(page, "Weights over time")

    frames = api.get("/v1/streams/pump/history").json()["frames"]
    times, totals = figure(weights, "[plot.data[0].x, plot.data.map(band => band.y)]")
    assert (times[0][:13], times[-1]) == ("2026-03-01 09", "2026-03-03 04:25:00.000")
    expected = [sum(c["weight"] for c in frame["clusters"]) for frame in frames]
    assert np.sum(totals, axis=0) == pytest.approx(expected, abs=0.01)
    expect(clusters).not_to_contain_text("Flushing")
    events = card(page, "Events").get_by_role("listitem")
    expect(events.filter(has_text="faded away")).to_contain_text(["Flushing"])

    area = weights.locator(".nsewdrag")
    area.click(position={"x": area.bounding_box()["width"] * 400 / 2606, "y": 40})
    expect(page.get_by_role("status")).to_contain_text("2026-03-01 1")
    expect(clusters.locator("li", has_text="Flushing")).to_contain_text("flow: 10")
    weights.get_by_label("Go back").press("End")
    expect(page.get_by_role("status")).to_contain_text("An incident has been open")
    expect(clusters).not_to_contain_text("Flushing")

    card(page, "Incidents").get_by_role("button").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("definition")).to_contain_text(
        ["2026-03-03 04:20:00", "still open", "6 outliers", "Point 2,6", "0", "1033.25"]
    )
    expect(dialog).to_contain_text("pressure is high: 1033")
    dialog.get_by_role("button", name="Close").click()

    send(api, "pump", readings(calm[:600], 2606))
    poll_now(page)
    expect(card(page, "Incidents").get_by_role("button").first).to_contain_text("ended")
    card(page, "Points").get_by_text("Options").click()
    card(page, "Points").get_by_label("Points shown").select_option("500")
    expect(card(page, "Points")).to_contain_text("The last 500 points")
    card(page, "Top outliers").get_by_role("button").first.click()
    expect(dialog).to_contain_text("2026-03-03 04:2")
    expect(dialog).to_contain_text("pressure is high")
    dialog.get_by_role("button", name="Show in the plot").click()
    expect(page.get_by_role("status")).to_contain_text("2026-03-03 04:25:00")


def test_rows_that_are_not_in_order_of_time_have_their_weights_drawn_by_point(visit, server, api):
    rows = readings(three_groups(1000))
    create(api, "shuffled", [rows[i] for i in np.random.default_rng(0).permutation(1000)])
    weights = card(visit(server, "/#/shuffled"), "Weights over time")
    expect(weights).to_contain_text("points so far")
