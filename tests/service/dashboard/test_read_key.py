from playwright.sync_api import expect

from tests.service.dashboard.conftest import KEY
from tests.service.dashboard.pages import card, create, three_groups


def test_a_read_key_shows_its_own_streams_until_it_is_revoked(visit, locked_server):
    with locked_server.client(headers={"Authorization": f"Bearer {KEY}"}) as api:
        for name in ("shown", "withheld"):
            create(api, name, three_groups())
        key = api.post("/v1/keys", json={"name": "wall", "role": "read", "streams": "sh*"}).json()
        try:
            page = visit(locked_server, "/#/shown", expecting="401")
            page.get_by_label("API key").fill(key["key"])
            page.keyboard.press("Enter")
            expect(card(page, "Clusters")).to_contain_text("3 clusters")
            expect(card(page, "Points").locator(".annotation")).to_have_count(3)
            expect(page.get_by_role("link", name="shown")).to_be_visible()
            assert "withheld" not in page.content()
            api.delete(f"/v1/keys/{key['id']}")
            expect(page.get_by_label("API key")).to_be_visible()
        finally:
            for name in ("shown", "withheld"):
                api.delete(f"/v1/streams/{name}")
