"""Which points, columns and settings a job gets."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.service.samples import Stream, blobs, run_job


@pytest.fixture(scope="module")
def people(http):
    """Two groups that differ in age, and an income that says nothing."""
    points, truth = blobs([[25, 0], [65, 0]], 150, spread=2)
    stream = Stream(http, "people", features=["age", "income"], columns={"weight": "n"})
    stream.post(
        [
            {"id": f"p{i}", "age": age, "income": 5e4 + 1e4 * noise, "label": int(group)}
            | {"town": "ab"[group], "visits": 3 * int(group) + i % 2, "shop_id": i % 5}
            for i, ((age, noise), group) in enumerate(zip(points.tolist(), truth, strict=True))
        ]
    )
    return stream


def test_a_job_follows_the_stream_and_says_what_it_used(http, people):
    result = run_job(http, people.path, "kmeans", {"k": 2}, window={"last": 200})
    used = result["used"]
    assert (used["features"], used["scale"], used["label"]) == (
        ["age", "income"],
        "standard",
        "label",
    )
    assert (used["metric"], list(result["left_out"])) == ("euclidean", ["town"])
    assert result["window"] == {"from": 100, "to": 300, "dropped": 0}
    assert (result["seq"], result["ids"]) == (
        list(range(100, 300)),
        [f"p{i}" for i in range(100, 300)],
    )
    assert result["validity"]["adjusted_rand"] == 1
    assert sorted(c["center"][0] for c in result["clusters"]) == pytest.approx([25, 65], abs=1)


def test_a_job_can_choose_its_own_columns_and_scale(http, people):
    def agreement(algorithm="kmeans", **request):
        return run_job(http, people.path, algorithm, {"k": 2}, **request)["validity"][
            "adjusted_rand"
        ]

    assert agreement(scale="none") < 0.1
    assert agreement(scale="none", feature_weights={"income": 1e-6}) == 1
    assert agreement(features=["Visits"], label="town") == 1
    assert agreement("kmedoids", features=["town", "age"]) == 1


def test_a_job_names_its_scale_and_columns_as_a_stream_does(http, people):
    def used(**request):
        return run_job(http, people.path, "kmeans", {"k": 2}, **request)["used"]

    assert (used(scale="auto")["scale"], used(metric="cosine")["scale"]) == ("standard", "none")
    assert used(feature_weights={"AGE": 2})["feature_weights"] == {"age": 2}


def test_methods_for_nominal_data_take_the_attributes(http, people):
    assert run_job(http, people.path, "cobweb")["used"]["attributes"] == ["town"]


def test_the_macro_step_runs_on_the_live_model_and_changes_nothing(http, people):
    before = people.get("/micro-clusters")
    result = run_job(http, people.path, "denstream", {"link": "auto"})
    live = [row["cluster"] for row in people.rows()]
    assert adjusted_rand_score(live, result["labels"]) > 0.95
    radii = run_job(http, people.path, "denstream", {"link": "radii"})
    assert radii["labels"] != result["labels"]
    assert people.get("/micro-clusters") == before


def test_a_streams_weights_metric_and_means_reach_the_job(http):
    weighted = Stream(http, "weighted", columns={"weight": "n"}, missing="mean")
    weighted.post([{"v": 0, "n": 99}, {"v": 10, "n": 1}])

    def centre(**request):
        return run_job(http, weighted.path, "kmeans", {"k": 1}, **request)["clusters"][0]["center"]

    assert (centre(), centre(weight=None)) == (pytest.approx([0.1]), [5])
    weighted.post({"v": None, "n": 100})
    assert centre() == pytest.approx([2.55])
    assert "weights" in weighted.refusal("POST", "/offline", {"algorithm": "chameleon"})["detail"]

    places = Stream(http, "date-line", metric="haversine")
    places.post([{"lon": lon, "lat": 0} for lon in (179.9999, -179.9999, 0, 0.0001)])
    result = run_job(http, places.path, "dbscan", {"eps": 50, "min_samples": 2})
    assert result["labels"] == [0, 0, 1, 1]
    swapped = run_job(http, places.path, "kmeans", {"k": 2}, features=["lon", "lat"])
    assert swapped["used"]["features"] == ["lat", "lon"]


def test_reduce_labels_every_point_of_a_pinned_window(http):
    points, truth = blobs([[0, 0], [9, 0], [0, 9]], 1000)
    stream = Stream(http, "reduced")
    stream.post(points, labels="false")
    stream.call("PUT", "/windows/w", {"from": 600})
    result = run_job(http, stream.path, "agglomerative", {"k": 3}, reduce=50, window={"name": "w"})
    assert result["reduced"]
    assert adjusted_rand_score(truth[600:], result["labels"]) == 1


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"algorithm": "nope"}, "kmeans"),
        ({"algorithm": "kmeans", "params": {"k": 0}}, "k"),
        ({"algorithm": "kmeans", "params": {"kk": 2}}, "kk"),
        ({"algorithm": "kmeans", "features": ["height"]}, "no field 'height'"),
        ({"algorithm": "kmeans", "features": ["town"]}, "kmedoids"),
        ({"algorithm": "kmeans", "weight": "town"}, "not a number"),
        ({"algorithm": "kmeans", "window": {"last": 0}}, "no points"),
        ({"algorithm": "denstream", "scale": "none"}, "own model"),
    ],
)
def test_a_bad_job_is_refused_before_it_starts(people, job, words):
    assert words in people.refusal("POST", "/offline", job)["detail"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({}, "Give one of"),
        ({"points": [1], "distances": [[0]]}, "Give one of"),
        ({"points": [[1, 2], [3]]}, "Row 1"),
        ({"points": [["a", 1], ["b"]]}, "Row 1"),
        ({"points": [["a", 1], 5]}, "Row 1"),
        ({"points": "abc"}, "array of rows"),
        ({"distances": [[0, 1]]}, "square"),
        ({"distances": [[0, 1], [1, 0]], "label": ["a"]}, "1 values for 2"),
    ],
)
def test_bad_inline_data_is_refused(http, data, words):
    response = http.post("/v1/offline", json={"algorithm": "kmedoids", **data})
    assert (response.status_code, words in response.json()["detail"]) == (422, True), response.text


def test_inline_jobs_choose_the_metric_and_fill_gaps_as_a_stream_does(http):
    places = [{"lon": lon, "lat": 0} for lon in (179.9, -179.9, 10, 10.1)]
    result = run_job(http, "/v1", "kmedoids", points=places, params={"k": 2})
    assert (result["used"]["metric"], result["labels"]) == ("haversine", [0, 0, 1, 1])
    flat = run_job(http, "/v1", "kmedoids", points=places, params={"k": 2}, metric="euclidean")
    assert flat["labels"][0] != flat["labels"][1]
    rows = [{"a": a, "b": a} for a in [0] * 5 + [50] * 5] + [{"a": 50, "b": None}]
    assert run_job(http, "/v1", "kmeans", points=rows, params={"k": 2})["labels"][-2:] in (
        [0, 0],
        [1, 1],
    )


def test_inline_jobs_weigh_whole_vectors_and_give_no_advice_on_streams(http):
    points = [{"v": [0, 1], "age": 5}, {"v": [2, 3], "age": 6}]
    used = run_job(http, "/v1", "kmeans", points=points, feature_weights={"V": 2})["used"]
    assert used["feature_weights"] == {"v0": 2, "v1": 2}
    problem = http.post("/v1/offline", json={"algorithm": "kmeans", "points": [[1, None]]}).json()
    assert (problem["field"], "stream" in problem["detail"]) == ("x1", False)
    assert "is an object" in http.post("/v1/offline", json=[[1, 2]]).json()["detail"]


def test_a_job_that_cannot_fit_is_refused_with_its_need(http):
    stream = Stream(http, "large")
    stream.post(np.random.default_rng(0).random((100_000, 2)), labels="false")
    job = {"algorithm": "agglomerative", "params": {"linkage": "average", "k": 2}}
    problem = stream.refusal("POST", "/offline", job)
    assert (problem["code"], "reduce" in problem["detail"]) == ("job_too_large", True)
    assert problem["megabytes"] > 10_000


def test_every_algorithm_is_listed_with_a_schema(http):
    listed = {found["name"]: found for found in http.get("/v1/algorithms").json()["algorithms"]}
    assert len(listed) == 23
    assert "eps" in listed["dbscan"]["params"]["properties"]


@pytest.fixture(scope="module")
def towns(http):
    points, _ = blobs([[0, 0], [50, 0], [0, 50]], 200)
    stream = Stream(http, "towns", kmeans={"k": 2})
    stream.post(points)
    stream.post([[500, 500]])
    return stream


@pytest.mark.parametrize("model", ["denstream", "kmeans"])
def test_a_job_can_take_one_clusters_points(http, towns, model):
    cluster = towns.get("/clusters", model=model)["clusters"][0]["id"]
    members = [row["seq"] for row in towns.rows(last=301, cluster=cluster, model=model)]
    request = {"window": {"last": 301}, "cluster": cluster, "model": model}
    result = run_job(http, towns.path, "kmeans", {"k": 2}, **request)
    assert 50 < len(members) < 301
    assert (result["seq"], len(result["labels"])) == (members, len(members))


def test_a_job_can_take_the_noise_but_not_a_cluster_without_points(http, towns):
    assert run_job(http, towns.path, "kmeans", window={"last": 9}, cluster=-1)["seq"][-1] == 600
    problem = towns.refusal("POST", "/offline", {"algorithm": "kmeans", "cluster": 999})
    assert problem["detail"] == "The window holds no points of cluster 999."
