import numpy as np

from service import demo
from tests.service.processes import ShoalServer, wait_until


def test_a_round_of_the_scene_has_every_kind_of_event(http, name):
    path, rng = f"/v1/streams/{name}", np.random.default_rng(0)
    http.put(path, json=demo.SETTINGS)
    counts = []
    for second in range(demo.ROUND_SECONDS):
        moments = np.arange(second, second + 0.99, demo.STEP_SECONDS)
        points = [p for at in moments for p in demo.scene(at, demo.STEP_POINTS, rng)]
        http.post(f"{path}/points?labels=false", json=points)
        counts.append(len(http.get(f"{path}/clusters").json()["clusters"]))
    events = http.get(f"{path}/events").json()["events"]
    assert {event["type"] for event in events if event["seq"] > 4000} == {
        "born",
        "merged",
        "split",
        "died",
    }
    assert 4 <= np.median(counts) <= 6


def test_demo_feeds_itself_and_leaves_nothing_behind(tmp_path):
    demo = ShoalServer(tmp_path, redis_url="not a URL")
    demo.command[demo.command.index("serve")] = "demo"
    (temporary := tmp_path / "temporary").mkdir()
    demo.env["TMPDIR"] = str(temporary)
    with demo, demo.client() as client:
        wait_until(lambda: client.get("/v1/streams/demo").json().get("seen", 0) > 300)
        assert list(temporary.iterdir())
        assert demo.stop() == 0
    assert f"Open {demo.url}/" in demo.log.read_text()
    assert not list(temporary.iterdir())
    assert not (tmp_path / "data").exists()
