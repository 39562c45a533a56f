"""The tree of a stream's clusters, and other cuts of it."""

import numpy as np
import pytest

from service.config import Config
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.samples import Stream, blobs

POINTS = blobs([[0, 0], [30, 0], [0, 200], [30, 200]], 200)[0]


def names(stream):
    return {c["id"]: c["name"] for c in stream.get("/clusters")["clusters"]}


def name_all(stream):
    for id in names(stream):
        stream.call("PATCH", f"/clusters/{id}", {"name": f"n{id}"})
    return names(stream)


def test_the_tree_holds_the_clusters_and_the_groups_above_them(client):
    stream = Stream(client, half_life=None)
    assert stream.get("/tree") == {"seen": 0, "features": [], "branches": []}
    stream.post(POINTS, labels="false")
    answer = stream.get("/tree")
    root, *pairs = answer["branches"][:3]
    assert (answer["seen"], root["parent"], root["cluster"]) == (800, None, None)
    assert [root["weight"], root["radius"]] == pytest.approx([800, np.hypot(15, 100)], rel=0.02)
    centres = sorted((pair["center"] for pair in pairs), key=max)
    assert np.array(centres) == pytest.approx(np.array([[15, 0], [15, 200]]), abs=0.5)

    name_all(stream)
    branches, clusters = stream.get("/tree")["branches"], stream.get("/clusters")["clusters"]
    assert [b["id"] for b in branches] == list(range(len(branches)))
    assert all(b["parent"] < b["id"] for b in branches[1:])
    assert [b["id"] for b in branches if b["name"]] == [3, 4, 5, 6]
    for cluster in clusters:
        (branch,) = (b for b in branches if b["cluster"] == cluster["id"])
        for key in ("name", "center", "weight", "radius"):
            assert branch[key] == pytest.approx(cluster[key])


def test_reading_the_tree_changes_nothing(client):
    stream = Stream(client, half_life=100)
    stream.post(POINTS)
    stream.get("/tree")
    stream.post(POINTS)
    portrait = inside.portrait(stream)
    inside.forget(client)
    assert inside.portrait(stream) == portrait


@pytest.mark.parametrize("settings", [{"link": "epsilon"}, {"rules": "halving"}])
def test_the_papers_links_have_a_tree_but_no_other_cut(client, settings):
    stream = Stream(client, denstream={"epsilon": 1, **settings})
    stream.post(POINTS)
    marked = {b["cluster"] for b in stream.get("/tree")["branches"]} - {None}
    assert marked == set(names(stream)) != set()
    assert "n_clusters" in stream.refusal("PATCH", "", {"denstream": {"n_clusters": 2}})["detail"]


def test_a_stream_of_text_has_no_tree(client):
    stream = Stream(client)
    stream.post([{"colour": "red"}])
    assert stream.refusal("GET", "/tree", status=409)["code"] == "no_online_models"


@pytest.mark.parametrize(("key", "value"), [("n_clusters", 8), ("max_radius", 0.3)])
def test_a_finer_cut_keeps_ids_and_names_across_a_restart(tmp_path, key, value):
    config = Config(data_dir=tmp_path, job_workers=0)
    with serving(config) as client:
        stream = Stream(client)
        stream.post(POINTS)
        automatic = name_all(stream)
        stream.call("PATCH", "", {"denstream": {key: value}})
        finer = names(stream)
        assert len(automatic) == 4 < len(finer)
        assert automatic.items() < finer.items()
    with serving(config) as client:
        stream = Stream(client)
        assert (stream.get()["settings"]["denstream"][key], names(stream)) == (value, finer)
        stream.call("PATCH", "", {"denstream": {key: None}})
        assert names(stream) == automatic


def test_names_come_back_after_a_coarser_cut(client):
    stream = Stream(client)
    stream.post(POINTS)
    automatic = name_all(stream)
    stream.call("PATCH", "", {"denstream": {"n_clusters": 2}})
    coarser = names(stream)
    assert len(coarser) == 2
    assert coarser.items() < automatic.items()
    inside.forget(client)
    assert names(stream) == coarser
    stream.call("PATCH", "", {"denstream": {"n_clusters": None}})
    assert names(stream) == automatic
    last = stream.get("/events")["events"][-1]
    assert (last["type"], last["related_names"]) == ("split", [automatic[last["related"][0]]])


def test_a_stream_can_start_with_a_count(client):
    stream = Stream(client, denstream={"n_clusters": 2})
    assert set(stream.post(POINTS)["cluster"]) - {-1} == set(names(stream))
    assert len(names(stream)) == 2


def test_max_radius_is_in_metres_for_places(client):
    town = blobs([[40.76, -73.98]], 3000, spread=0.003)[0]
    stream = Stream(client, denstream={"max_radius": 150})
    stream.post([{"lat": lat, "lon": lon} for lat, lon in town.tolist()])
    radii = [c["radius"] for c in stream.get("/clusters")["clusters"]]
    assert len(radii) > 5
    assert 100 < max(radii) <= 150
    root = stream.get("/tree")["branches"][0]
    assert root["center"] == pytest.approx([40.76, -73.98], abs=0.001)
    assert root["radius"] == pytest.approx(np.hypot(334, 253), rel=0.2)
