"""A fleet from the command line and from the client."""

import json
from itertools import islice

import pandas as pd
import pytest

from shoal import Client
from tests.service.cli.test_resume import failing
from tests.service.fleet.readings import readings

__all__ = ["failing"]


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("is_stored", [False, True])
def test_send_by_resumes_and_stores_each_row_once(shoal, name, write, http, failing, is_stored):
    rows = "".join(f"{i},{['007', '7', 'Hall 3'][i % 3]},{i}.5\n" for i in range(300))
    file = write("a.csv", f"id,pump,v\n{rows}")
    assert "no column 'pomp'" in shoal("send", name, file, "--by", "pomp", code=1).stderr
    assert "for 3 streams" in shoal("send", name, file, "--by", "pump", "--dry-run").stdout
    failing[2] = (is_stored, KeyboardInterrupt())
    shoal("send", name, file, "--by", "pump", code=130)
    assert "300 points in 3 members" in shoal("send", name, file, "--resume").stdout
    members = json.loads(shoal("streams", f"{name}:", "--json").stdout)["streams"]
    for first, member in enumerate(members):
        points = http.get(f"/v1/streams/{member['name']}/points").json()["points"]
        assert [point["id"] for point in points] == list(range(first, 300, 3))
    assert shoal("streams", name).stdout.split()[-4:] == [name, "300", "pump", "3"]


def test_send_by_says_which_stream_is_in_the_way(shoal, name, write, http):
    http.put(f"/v1/streams/{name}:eu")
    said = shoal("send", name, write("a.csv", "pump,v\n7,1.5\n"), "--by", "pump", code=1).stderr
    assert (f"'{name}:eu'" in said, "those options" in said) == (True, False)


def test_backup_restore_incidents_and_delete(shoal, name, server, tmp_path):
    with Client(server.url) as client:
        client.stream(name, by="pump").send(readings("ab", 400))
        client.stream(name).send([row | {"pump": "b"} for row in readings("a", 10, shift=500)])
        shoal("backup", name, tmp_path / "f.shoal")
        assert "810 points in 2 members" in shoal("delete", name, input="y\n").stderr
        assert client.streams(name) == []
    assert "810 points" in shoal("restore", tmp_path / "f.shoal").stdout
    assert f"Incident 1 of {name}:b" in shoal("incidents", name).stdout
    assert shoal("streams", f"{name}:", "--troubled").stdout.split()[-3:] == [
        f"{name}:b",
        "410",
        "1",
    ]


def test_the_client_labels_a_frame_and_follows_the_feed(server, name, monkeypatch):
    monkeypatch.setattr("shoal.points.bodies.PART_BYTES", 4000)
    monkeypatch.setattr("shoal.client.client._PAGE", 2)
    frame = pd.DataFrame(readings([1, 2, 3], 100))
    with Client(server.url) as client:
        fleet = client.stream(name, by="pump")
        labels = fleet.send(frame)
        assert labels.stream == [fleet.member(pump).name for pump in frame.pump.to_numpy()]
        assert (labels.count, labels.seq) == (300, None)
        assert [s.seen for s in client.streams(name)] == [300, 100, 100, 100]
        assert fleet.predict(frame[:5]).stream == labels.stream[:5]

        before = fleet.events()
        following = fleet.events(follow=True)
        assert list(islice(following, len(before))) == before
        fleet.send(readings([4, 5], 100))
        after = fleet.events(before[-1].cursor)
        assert {event.stream for event in after} >= {f"{name}:4", f"{name}:5"}
        assert list(islice(following, len(after))) == after
