"""What the page saves is what it shows."""

from playwright.sync_api import expect

from tests.service.dashboard.pages import card, create, downloaded_rows, result, three_groups

NEW_YEAR = 1_767_225_600  # of 2026, in UTC


def test_export_writes_the_clusters_on_screen_with_names_and_local_times(visit, server, api):
    rows = [{"time": NEW_YEAR + i, "a": a, "b": b} for i, (a, b) in enumerate(three_groups())]
    create(api, "shown", rows, kmeans={"k": 2})
    labels = [
        p["cluster"] for p in api.get("/v1/streams/shown/points?model=kmeans").json()["points"]
    ]
    api.patch(f"/v1/streams/shown/clusters/{labels[0]}?model=kmeans", json={"name": "=Süd"})
    page = visit(server, "/#/shown", zone="Asia/Tokyo")
    expect(card(page, "Clusters")).to_contain_text("3 clusters")
    page.get_by_label("Model").select_option("kmeans")
    expect(card(page, "Clusters")).to_contain_text("2 clusters")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        saved = downloaded_rows(page, page.get_by_role("button", name="Download CSV"))
    assert [int(row["cluster"]) for row in saved] == labels
    assert (saved[0]["cluster_name"], saved[0]["time"]) == ("'=Süd", "2026-01-01 09:00:00+09:00")
    assert download.value.path().read_bytes().startswith(b"\xef\xbb\xbf")  # or Excel shows SÃ¼d

    def exported(part=0):
        page.get_by_role("button", name="Export").click()
        page.get_by_role("dialog").get_by_label("Points").select_option(index=part)
        rows = downloaded_rows(page, page.get_by_role("button", name="Download CSV"))
        return {int(row["seq"]): int(row["cluster"]) for row in rows}

    def drawn(action, aside):
        with page.expect_response(
            lambda r: r.url.endswith("/scene") and aside in r.request.post_data_json
        ) as answer:
            action()
        points = answer.value.json()["points"]
        return dict(zip(points["seq"], points["cluster"], strict=True))

    page.get_by_label("Model").select_option("denstream")
    finer = drawn(page.get_by_role("button", name="Finer").click, "cut")
    expect(page.get_by_role("status")).to_contain_text("Preview: 5 clusters")
    assert exported() == finer
    card(page, "Clusters").get_by_role("listitem").last.click()
    chosen = int(page.get_by_role("button", expanded=True).locator(".id").inner_text())
    assert exported(part=1) == {seq: id for seq, id in finer.items() if id == chosen} != {}

    then = drawn(lambda: page.get_by_label("Go back").press("ArrowLeft"), "at")
    expect(page.get_by_role("status")).to_contain_text("as they were")
    assert exported() == then
    assert 0 < len(then) < 300


def test_labels_come_with_every_digit_of_an_id_or_else_with_the_keys(visit, server, api):
    ids = [(2**62 + i) * (-1) ** i for i in range(30)]
    for name, key, cells in [("long", "id", ids), ("repeats", "customer_id", ids[:3] * 10)]:
        points = zip(cells, three_groups(30), strict=True)
        create(api, name, [{key: cell, "a": a, "b": b} for cell, (a, b) in points])
    page = visit(server, "/#/long/workbench")
    for name, key, cells in [("long", "id", ids), ("repeats", "customer_id", ids[:3] * 10)]:
        page.goto(f"{server.url}/#/{name}/workbench")
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        saved = downloaded_rows(
            page, result(page, "A", "kmeans", k=3).get_by_text("Download labels")
        )
        assert [row[key] for row in saved] == list(map(str, cells))
