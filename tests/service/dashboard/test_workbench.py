import re
import time

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

from tests.service.dashboard.pages import (
    card,
    colours_at,
    create,
    downloaded_rows,
    result,
    run,
    send,
    three_groups,
)
from tests.service.processes import wait_until

IDS = ["=1+1", "-2", '@say "hi", twice', "plain"]


def test_two_runs_are_compared_on_the_same_points(visit, server, api):
    rows = [{"id": IDS[i % 4], "a": a, "b": b} for i, (a, b) in enumerate(three_groups(90))]
    create(api, "compared", rows)
    page = visit(server, "/#/compared/workbench")
    page.get_by_label("How many").fill("60")
    first = result(page, "A", "agglomerative")
    send(api, "compared", rows)
    second = result(page, "B", "kmeans", k=2)

    expect(first.get_by_role("heading").first).to_have_text("agglomerative: 3 clusters")
    for title in ("Similarity", "Silhouettes", "Choice of k", "Dendrogram"):
        expect(card(first, title).locator(".js-plotly-plot").first).to_be_visible()
    expect(card(first, "Validity").locator("dd").first).to_contain_text("better")
    expect(card(second, "Validity").locator("dd").first).not_to_contain_text("better")
    expect(second.locator(".annotation")).to_have_count(2)
    assert (pdist(colours_at(first)) > 50).sum() == 3
    assert (pdist(colours_at(second)) > 50).sum() == 2

    a, b = (downloaded_rows(page, r.get_by_text("Download labels")) for r in (first, second))
    assert [row["seq"] for row in a] == [row["seq"] for row in b] == list(map(str, range(30, 90)))
    assert [row["id"] for row in a[2:6]] == ["'=1+1", "'-2", '\'@say "hi", twice', "plain"]
    agreement = adjusted_rand_score(*([row["cluster"] for row in rows] for rows in (a, b)))
    assert float(page.locator(".verdict b").inner_text()) == pytest.approx(agreement, abs=1e-3)
    expect(card(first, "Choice of k")).to_contain_text("The silhouette is highest at 3.")

    form = page.get_by_role("form", name="Run B")
    form.get_by_text("Options").click()
    form.get_by_label("scale", exact=True).select_option("minmax")
    result(page, "B", "kmedoids", k=2)  # the options outlast the algorithm
    expect(page.locator(".verdict")).to_contain_text("the runs use different scales")
    expect(page.locator(".better")).to_have_count(0)
    form.get_by_label("scale", exact=True).select_option("")
    result(page, "B", "dbscan", eps=0.15, min_samples=4)
    expect(page.locator(".verdict")).to_contain_text(
        re.compile(r"B leaves out \d+ noise points\.$")
    )
    expect(page.locator(".better")).to_have_count(0)


def test_each_kind_of_result_has_its_own_figure(visit, server, api):
    rows = [
        {"a": a, "b": b, "kind": f"<u>{i % 3}</u>"} for i, (a, b) in enumerate(three_groups(45))
    ]
    create(api, "kinds", rows)
    page = visit(server, "/#/kinds/workbench", expecting="422")
    choice = page.get_by_label("Algorithm").first
    names = [algorithm["name"] for algorithm in api.get("/v1/algorithms").json()["algorithms"]]
    expect(choice.locator("option")).to_have_text(names)
    choice.evaluate("menu => [...menu].forEach(o => { o.selected = true; menu.onchange() })")

    page.get_by_role("button", name="Pin…").click()
    page.get_by_role("dialog").get_by_label("Name").fill("kept")
    page.keyboard.press("Enter")
    expect(page.get_by_role("combobox", name="Window")).to_have_value("pinned")
    expect(card(page, "Window")).to_contain_text("45 points · seq 0 to 44 · 20")

    expect(run(page, "A", "kmeans", k=46).get_by_role("alert")).to_contain_text("only 45 points")
    expect(card(result(page, "A", "optics"), "Reachability").locator(".point")).to_have_count(45)
    expect(card(result(page, "A", "cobweb"), "Concept tree")).to_contain_text("<u>0</u> (100%)")
    expect(card(result(page, "A", "monothetic", k=3), "Rules")).to_contain_text('kind = "<u>')

    page.get_by_role("form", name="Run A").get_by_text("Options").click()
    tree = card(result(page, "A", "cobweb", reduce=10), "Concept tree")
    expect(tree.locator("summary").first).to_have_text("45All points")

    page.get_by_role("button", name="Delete this pin").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(card(page, "Window")).to_contain_text("None yet")
    assert api.get("/v1/streams/kinds/windows").json() == {"windows": []}


def test_at_its_retention_limit_a_stream_gives_both_sides_the_same_points(visit, server, api):
    def pins():
        return api.get("/v1/streams/moving/windows").json()["windows"]

    create(api, "moving", three_groups(90), retention={"points": 60})
    page = visit(server, "/#/moving/workbench")
    first = result(page, "A", "kmeans", k=3)
    send(api, "moving", three_groups(90, seed=1))
    second = result(page, "B", "kmedoids", k=3)
    expect(page.locator(".verdict b")).to_have_text("1")
    a, b = (downloaded_rows(page, r.get_by_text("Download labels")) for r in (first, second))
    assert [row["seq"] for row in a] == [row["seq"] for row in b] == list(map(str, range(30, 90)))

    page.get_by_role("button", name="Use the newest points").click()
    result(page, "B", "kmeans", k=3)
    page.get_by_role("button", name="Run both").click()
    expect(page.locator(".verdict b")).to_have_text("1")
    assert [(pin["from"], pin["to"]) for pin in pins()] == [(120, 180)]
    assert 0 < pins()[0]["expires"] - time.time() <= 3600  # should the tab crash
    page.goto("about:blank")
    wait_until(lambda: not pins())


def test_a_span_of_time_over_unsorted_rows_draws_all_its_points(visit, server, api):
    days = np.random.default_rng(0).integers(0, 100, 20_000)
    points = zip(days.tolist(), three_groups(20_000), strict=True)
    rows = [{"time": 86_400 * day + 60, "a": a} for day, (a, _) in points]
    create(api, "unsorted", rows, columns={"time": "time"})
    page = visit(server, "/#/unsorted/workbench")
    page.get_by_role("combobox", name="Window").select_option("time")
    page.get_by_label("Since").fill("1970-01-05T00:00")
    page.get_by_label("Until").fill("1970-01-06T00:00")
    with page.expect_response("**/sample") as drawn:
        result(page, "A", "kmeans", k=2)
    assert drawn.value.json()["points"]["seq"] == np.flatnonzero(days == 4).tolist()


def test_a_job_outlasts_a_reload_and_an_outage_and_others_can_be_cancelled(visit, server, api):
    create(api, "lasting", three_groups(30))
    inline = {"algorithm": "kmeans", "params": {"k": 2}, "points": [0, 1, 10, 11]}
    assert api.post("/v1/offline?wait=200", json=inline).json()["status"] == "done"
    page = visit(server, "/#/lasting/workbench", expecting="ERR_")
    children = psutil.Process(server.process.pid).children()
    (worker,) = (child for child in children if "service.jobs.worker" in child.cmdline())
    worker.suspend()
    try:
        form = run(page, "A", "diana", k=3)
        expect(form.get_by_role("status")).to_have_text("starting")
        orphan = api.post("/v1/offline?wait=0", json=inline).headers["location"]
        page.reload()
        expect(form.get_by_role("status")).to_have_text("starting")
        expect(form.get_by_label("k", exact=True)).to_have_value("3")
        listed = page.locator(".jobs li", has_text="sent with its points")
        listed.get_by_role("button", name="Cancel").click()
        expect(listed).to_have_count(0)
        assert api.get(orphan).json()["status"] == "cancelled"

        queued = run(page, "B", "kmeans")
        queued.get_by_role("button", name="Cancel").click()
        expect(queued).to_contain_text("Cancelled.")
        page.context.set_offline(True)
        expect(form.get_by_role("status")).to_contain_text("still trying")
    finally:
        worker.resume()
    page.context.set_offline(False)
    expect(card(page, "Result A")).to_contain_text("diana: 3 clusters")
    page.locator(".jobs li", has_text="diana").get_by_role("button", name="Show in B").click()
    expect(page.locator(".verdict b")).to_have_text("1")
