from playwright.sync_api import expect

from tests.service.dashboard.conftest import KEY
from tests.service.dashboard.pages import card, create, three_groups


def test_a_key_is_offered_what_its_role_allows_and_sees_only_its_members(visit, locked_server):
    with locked_server.client(headers={"Authorization": f"Bearer {KEY}"}) as api:
        rows = [{"site": site, "a": a, "b": b} for a, b in three_groups() for site in ("eu", "us")]
        create(api, "sites", rows, by="site")
        wanted = {"name": "k", "streams": "sites,sites:eu"}
        read, write = (
            api.post("/v1/keys", json=wanted | {"role": role}).json()["key"]
            for role in ("read", "write")
        )
        page = visit(locked_server, "/#/sites", expecting="401")  # a 403 fails the test
        page.get_by_label("API key").fill(read)
        page.keyboard.press("Enter")
        expect(card(page, "Members").get_by_role("link").locator("b")).to_have_text(["site eu"])
        card(page, "Members").get_by_role("link").click()
        clusters = card(page, "Clusters")
        clusters.get_by_role("listitem").first.click()
        expect(clusters).to_contain_text("Typical members")
        expect(clusters.get_by_role("textbox")).to_be_hidden()
        clusters.get_by_role("button", name="Coarser").click()
        expect(page.get_by_role("button", name="Discard")).to_be_visible()
        for text in ("Apply for everyone", "Delete", "Add data"):
            expect(page.locator("button:visible, a:visible", has_text=text)).to_have_count(0)

        page.get_by_role("button", name="Change the read key").click()
        page.get_by_label("API key").fill(write)
        page.keyboard.press("Enter")
        clusters.get_by_role("listitem").first.click()
        expect(clusters.get_by_role("textbox")).to_be_visible()
        expect(page.get_by_role("link", name="Add data")).to_be_visible()
        expect(page.get_by_role("button", name="Delete")).to_be_hidden()
        page.goto("about:blank")
        api.delete("/v1/streams/sites")
