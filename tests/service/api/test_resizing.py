"""PATCH changes the size of a model on a live stream."""

import pytest

from service.config import Config
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.samples import Stream, blobs

PLACES = [[0, 0], [30, 0], [0, 200], [30, 200]]
POINTS = blobs(PLACES, 200)[0]


def names(stream, model):
    return {c["id"]: c["name"] for c in stream.get("/clusters", model=model)["clusters"]}


def named(client):
    stream = Stream(client, kmeans={"k": 4})
    stream.post(POINTS)
    for model in ("denstream", "kmeans"):
        for id in names(stream, model):
            stream.call("PATCH", f"/clusters/{id}?model={model}", {"name": f"n{id}"})
    return stream


def test_ids_and_names_carry_over(client):
    stream = named(client)
    before = names(stream, "denstream")
    change = {"denstream": {"max_micro_clusters": 40}, "kmeans": {"k": 2}}
    settings = stream.call("PATCH", "", change)["settings"]
    assert settings["kmeans"] == {"k": 2, "init": "auto", "fade": False}
    assert len(stream.get("/micro-clusters")["micro_clusters"]) <= 40
    assert (len(before), names(stream, "denstream")) == (4, before)
    left = names(stream, "kmeans")
    assert (len(left), left) == (2, {id: f"n{id}" for id in left})
    assert set(stream.post(PLACES)["kmeans"]) == set(left)
    stream.call("PATCH", "", {"kmeans": {"k": 4}})
    assert names(stream, "kmeans") == left | {4: None, 5: None}


def test_a_change_survives_a_crash_and_reaches_every_replica(tmp_path, redis_url):
    config = Config(data_dir=tmp_path, redis_url=redis_url, job_workers=0)
    with serving(config) as one, serving(config) as other:
        stream, twin = named(one), Stream(other)
        twin.call("PATCH", "", {"kmeans": {"k": 6}, "denstream": {"max_micro_clusters": 30}})
        stream.post(POINTS[:100])
        portrait = inside.portrait(stream)
        assert len(portrait["/clusters?model=kmeans"]["clusters"]) == 6
        assert inside.portrait(twin) == portrait
        inside.forget(one)
        assert inside.portrait(stream) == portrait


def test_a_change_before_the_first_point(client):
    stream = Stream(client, half_life=500)
    stream.call("PATCH", "", {"kmeans": {"k": 2}})
    assert set(stream.post(POINTS)["kmeans"]) == {0, 1}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kmeans": {"k": 0}}, "kmeans.k"),
        ({"kmeans": {"k": None}}, "kmeans.k"),
        ({"kmeans": {"k": True}}, "kmeans.k"),
        ({"denstream": {"n_clusters": 0}}, "denstream.n_clusters"),
        ({"denstream": {"n_clusters": 2.5}}, "denstream.n_clusters"),
        ({"denstream": {"max_radius": 0}}, "denstream.max_radius"),
        ({"kmeans": {"init": "first"}}, "kmeans.init"),
        ({"denstream": {"max_micro_clusters": 10**6}}, "denstream.max_micro_clusters"),
    ],
)
def test_a_bad_change_is_refused(client, change, cause):
    stream = Stream(client, half_life=500)
    before = stream.get()
    assert cause in stream.refusal("PATCH", "", change)["detail"]
    assert stream.get() == before
