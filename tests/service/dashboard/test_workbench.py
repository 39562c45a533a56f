import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

from tests.service.dashboard.pages import (
    card,
    colours_at,
    create,
    downloaded_rows,
    send,
    three_groups,
)

IDS = ["=1+1", "-2", '@say "hi", twice', "plain"]


def run(page, letter, algorithm, **fields):
    form = page.get_by_role("form", name=f"Run {letter}")
    form.get_by_label("Algorithm").select_option(algorithm)
    for name, value in fields.items():
        form.get_by_label(name, exact=True).fill(str(value))
    form.get_by_role("button", name="Run").click()
    return form


def result(page, letter, algorithm, **fields):
    run(page, letter, algorithm, **fields)
    found = card(page, f"Result {letter}")
    # The first job waits for its worker, which may have to compile.
    expect(found.get_by_role("heading").first).to_contain_text(algorithm, timeout=200_000)
    return found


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

    expect(run(page, "A", "kmeans", k=46).get_by_role("alert")).to_contain_text("only 45 points")
    expect(card(result(page, "A", "optics"), "Reachability").locator(".point")).to_have_count(45)
    expect(card(result(page, "A", "cobweb"), "Concept tree")).to_contain_text("<u>0</u> (100%)")
    expect(card(result(page, "A", "monothetic", k=3), "Rules")).to_contain_text('kind = "<u>')


def test_a_job_shows_its_progress_and_can_be_cancelled(visit, server, api):
    create(api, "cancelled", three_groups(30))
    page = visit(server, "/#/cancelled/workbench")
    job = {"id": "j", "status": "running", "progress": 0.25, "stage": "clustering"}
    asked = []

    def answer(route):
        if route.request.method == "DELETE":
            job.update(status="cancelled", finished=1)
        asked.append(route.request.method)
        route.fulfill(json=job)

    page.route("**/offline?*", answer)
    page.route("**/v1/jobs/j*", answer)
    form = run(page, "A", "kmeans")
    expect(form.get_by_role("progressbar")).to_have_attribute("value", "0.25")
    form.get_by_role("button", name="Cancel").click()
    expect(form).to_contain_text("Cancelled.")
    assert asked.count("DELETE") == 1
