"""A fleet with keys and an alert that is still owed, and the check that they have come through."""

from service.config import Config
from tests.faults import pump
from tests.service.alerts.receiver import Receiver
from tests.service.conftest import serving
from tests.service.processes import wait_until
from tests.service.samples import Stream

OWN_KEY, SEEN = "the-key-of-the-server-itself", 540
MARK = {"Shoal-Producer": "gateway", "Shoal-Sequence": "4"}
ROWS = [row | {"unit": unit} for row in pump.rows(0, SEEN) for unit in ("north", 7)]


def configured(folder, receiver):
    return Config(data_dir=folder, job_workers=0, api_key=OWN_KEY, **receiver.settings)


def bearing(key):
    return {"Authorization": f"Bearer {key}"}


def live(folder):
    """Write to a data folder while the webhook refuses all. Returns the keys, and a backup."""
    with Receiver() as receiver, serving(configured(folder, receiver)) as client:
        receiver.answer = lambda message: 503
        client.headers.update(bearing(OWN_KEY))
        fleet = Stream(client, "plant", by="unit", **pump.SETTINGS)
        fleet.call("POST", "/points", ROWS, headers=MARK)
        wait_until(lambda: len({message["stream"] for message in receiver.tries}) == 2)
        kept, revoked = (
            client.post("/v1/keys", json={"name": name, "role": "read", "streams": "*:7"}).json()
            for name in ("kept", "revoked")
        )
        client.delete(f"/v1/keys/{revoked['id']}").raise_for_status()
        return {"kept": kept["key"], "revoked": revoked["key"]}, fleet.send(
            "GET", "/backup"
        ).content


def check_fleet(client):
    fleet = Stream(client, "plant")
    assert (fleet.get()["members"], fleet.get()["seen"]) == (2, 2 * SEEN)
    for member in ("plant:north", "plant:7"):
        stored = [(row["id"], row["amps"]) for row in Stream(client, member).rows(last=SEEN)]
        assert stored == [(row["id"], row["amps"]) for row in pump.rows(0, SEEN)]
    incidents = fleet.get("/incidents")["incidents"]
    assert {(one["stream"], one["from"]) for one in incidents} >= {("plant:7", 500)}
    assert fleet.call("POST", "/points", ROWS, headers=MARK)["duplicate"]


def check(folder, keys):
    """Holds for a folder that `live` wrote, in any version of Shoal."""
    with Receiver() as receiver, serving(configured(folder, receiver)) as client:
        for key, member, status in ("kept", 7, 200), ("kept", "north", 403), ("revoked", 7, 401):
            response = client.get(f"/v1/streams/plant:{member}", headers=bearing(keys[key]))
            assert response.status_code == status
        wait_until(lambda: any(alert["type"] == "incident" for alert in receiver.of("plant:north")))
        client.headers.update(bearing(OWN_KEY))
        check_fleet(client)
