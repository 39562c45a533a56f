"""What the live view says of clusters: in words, in digits, on a map and as islands."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.dashboard.pages import (
    card,
    colours_at,
    create,
    cut_off,
    figure,
    pixel_at,
    poll_now,
    send,
)

LABELS = """all => all.map(label => {
    const { x, y, width, height } = label.getBoundingClientRect();
    const canvas = label.closest(".scatter").querySelector("canvas").getBoundingClientRect();
    return [label.textContent, x - canvas.x, y - canvas.y, width, height];
})"""


def ids_of(api, name):
    return [c["id"] for c in api.get(f"/v1/streams/{name}/clusters").json()["clusters"]]


def test_topics_are_described_stand_apart_and_are_cut_for_others_only_when_asked(
    visit, server, api
):
    rng = np.random.default_rng(0)
    words = ["refund", "password", "parcel", "invoice", "battery", "voucher"]

    def tickets(topics):
        vectors = np.eye(32)[topics] + rng.normal(0, 0.05, (len(topics), 32))
        return [
            {
                "v": vector,
                "agent": f"Mozilla/5.0 (X11; Linux x86_64) like Gecko and Safari {rng.integers(3)}",
                "text": f"about my {words[topic]} number {rng.integers(10**6)}",
            }
            for topic, vector in zip(topics, vectors.tolist(), strict=True)
        ]

    create(api, "tickets", tickets(np.arange(400) % 5), metric="cosine")
    page = visit(server, "/#/tickets")
    points, clusters = card(page, "Points"), card(page, "Clusters")
    expect(points.locator(".annotation", has_text=re.compile("|".join(words)))).to_have_count(5)
    expect(clusters.locator("li", has_text="refund").locator("q")).to_contain_text(
        "about my refund"
    )

    def islands(answer):
        return {id: (x, y) for id, x, y, _ in answer.value.json()["islands"]}

    points.get_by_text("Options").click()
    with page.expect_response("**/scene") as answer:
        points.get_by_label("Caption").select_option("agent")
    before = islands(answer)
    expect(clusters.locator("q").first).to_contain_text("Mozilla")
    with page.expect_response(
        lambda r: r.url.endswith("/scene") and r.json()["window"]["to"] > 400
    ) as answer:
        send(api, "tickets", tickets(np.full(60, 5)))
        poll_now(page)
    assert islands(answer).items() > before.items()

    own = ids_of(api, "tickets")
    expect(clusters).to_contain_text("6 clusters")
    clusters.get_by_role("button", name="Coarser").click()
    expect(page.get_by_role("status")).to_contain_text("Preview: 4 clusters")
    expect(clusters.get_by_role("listitem")).to_have_count(4)
    page.get_by_role("button", name="Discard").click()
    expect(clusters.get_by_role("listitem")).to_have_count(6)
    clusters.get_by_role("button", name="Finer").click()
    expect(clusters.get_by_role("listitem")).to_have_count(9)
    page.get_by_role("button", name="Apply for everyone").click()
    assert ids_of(api, "tickets") == own
    page.get_by_role("dialog").get_by_role("button", name="Apply").click()
    expect(page.get_by_role("button", name="Discard")).to_be_hidden()
    assert len(ids_of(api, "tickets")) == 9
    expect(clusters.get_by_role("button", name="Automatic")).to_be_visible()


def test_places_have_their_digits_a_scale_outlines_and_a_coast(visit, server, api):
    spots = {"Quay": (-33.8601, 151.2051), "Opera": (-33.8601, 151.21), "Zoo": (-33.843, 151.241)}
    rng = np.random.default_rng(0)
    rows = [
        {"lat": lat + a, "lon": lon + b, "driver": f"Jan van der Berg {rng.integers(5)}", "at": at}
        for a, b in rng.normal(0, 1e-4, (100, 2))
        for at, (lat, lon) in spots.items()
    ]
    create(api, "sydney", rows)
    page = visit(server, "/#/sydney")
    points, clusters = card(page, "Points"), card(page, "Clusters")
    expect(clusters.locator(".title")).to_have_text([re.compile("|".join(spots))] * 3)
    for cluster in api.get("/v1/streams/sydney/clusters").json()["clusters"]:
        lat, lon = cluster["center"]
        expect(clusters).to_contain_text(f"{-lat:.5f}° S, {lon:.5f}° E")
    expect(clusters).not_to_contain_text("Jan")
    clusters.get_by_role("button", name="Zoo").click()
    expect(clusters.get_by_role("definition").nth(1)).to_have_text(re.compile(r"^1\d\.?\d*\sm$"))

    assert figure(points, "plot.layout.yaxis.scaleratio") == pytest.approx(1.204, abs=0.001)
    bar = points.locator(".scale-bar")
    length, unit = bar.inner_text().split()
    quay, opera = (pixel_at(points, lon, lat)["x"] for lat, lon in list(spots.values())[:2])
    between = (
        (opera - quay) / bar.bounding_box()["width"] * float(length) * {"m": 1, "km": 1e3}[unit]
    )
    assert between == pytest.approx(452.4, rel=0.01)  # 0.0049° of longitude at 33.86° S

    ring = [(-25 + 6 * np.sin(a), 134 + 6 * np.cos(a)) for a in rng.uniform(0, 7, 600)]
    far = [(-45, 100), (-5, 175)]
    wide = np.array(ring + far * 20) + rng.normal(0, 0.1, (640, 2))
    create(api, "australia", wide, metric="haversine", denstream={"n_clusters": 3})
    page.get_by_role("link", name="australia").click()
    expect(points.get_by_text("Natural Earth")).to_be_visible()
    land, outlined, sea = colours_at(points, [(146, -27), (134, -25), (160, -35)])
    assert (land.tolist(), sea.tolist()) == ([0xFB, 0xFA, 0xF6], [0xEA, 0xF1, 0xF8])
    assert np.abs(outlined - land).max() > 5


def test_hundreds_of_clusters_have_their_own_colours_and_labels_and_whole_names(visit, server, api):
    grid = np.argwhere(np.ones((15, 14))) * 0.25 + 1013
    rows = [{"pressure_at_the_inlet_hpa": a, "outlet": b} for a, b in grid.repeat(4, axis=0)]
    settings = {"epsilon": 0.02, "link": "epsilon", "mu": 3, "beta": 0.5}
    create(api, "crowd", rows, denstream=settings)
    found = api.get("/v1/streams/crowd/clusters").json()["clusters"]
    name = "Compressors that run hot after the night shift has changed the filter"
    api.patch(f"/v1/streams/crowd/clusters/{found[-1]['id']}", json={"name": name})
    page = visit(server, "/#/crowd")
    points, clusters = card(page, "Points"), card(page, "Clusters")
    expect(clusters.get_by_role("listitem")).to_have_count(210)
    painted = "all => all.map(swatch => getComputedStyle(swatch).backgroundColor)"
    assert len(set(clusters.locator(".swatch").evaluate_all(painted))) == 210
    expect(clusters).to_contain_text("pressure_at_the_inlet_hpa: 1013.25 · outlet: 1013.5")
    assert not cut_off(clusters.locator(".title, .about > *"))
    assert card(page, "Weights over time").locator(".nsewdrag").bounding_box()["height"] > 120

    expect(points.locator(".annotation").nth(5)).to_be_visible()
    corners = np.array([list(pixel_at(points, *place).values()) for place in grid[[0, -1]]])
    centres = np.array([c["center"] for c in found])
    pixels = corners[0] + (centres - grid[0]) / (grid[-1] - grid[0]) * (corners[1] - corners[0])
    for text, *box in points.locator(".annotation").evaluate_all(LABELS):
        corner, size = np.reshape(box, (2, 2))
        gaps = (np.abs(pixels - corner - size / 2) - size / 2).max(axis=1).clip(0)
        [nearest] = [found[i] for i in np.flatnonzero(gaps == gaps.min())]
        assert (nearest["name"] or str(nearest["id"])).startswith(text.rstrip("…"))

    clusters.get_by_label("Find a cluster").fill("night shift")
    expect(clusters.locator(".title")).to_have_text([name])


def test_numbers_show_the_digits_that_tell_them_apart(visit, server):
    written = visit(server, "/#/").evaluate(
        """async () => {
            const { apart: all, rowsApart, value, length } = await import("./static/format.js");
            const centres = [[39.76143, 3.392], [39.7615, 6.056], [1500.5714, 31.55]];
            const write = rowsApart(centres);
            return [
                all([151.2051, 151.21]), all([1013.25, 1013.26, 20]), all([1e9 + 1, 1e9 + 2]),
                all([1 / 3, 0, -2e-7]), all([0.1 + 0.2, 0.3]),
                [...write(centres[0]), ...write(centres[2], [0.01, 1])],
                [1013.25, 0.1 + 0.2, Math.fround(0.1), 2024, 1234567.125, 2 ** 53 - 1].map(value),
                length(1.5, { scaling: { method: "standard" } }),
            ];
        }"""
    )
    assert written == [
        ["151.2051", "151.21"],
        ["1013.25", "1013.26", "20"],
        ["1000000001", "1000000002"],
        ["0.3333", "0", "-2e-7"],
        ["0.3", "0.3"],
        ["39.76", "3.392", "1500.57", "31.55"],
        ["1013.25", "0.3", "0.1", "2024", "1234567.125", "9007199254740991"],
        "1.5 standard deviations",
    ]
