"""Reading data, refusing bad requests, and what a process pays to start."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import offline
from offline import BadRequest, Data, Options, cluster, plan
from tests.offline.samples import LINE, WEATHER, blobs

PEOPLE = pd.DataFrame(
    {
        "age": [20, 22, 60, 62],
        "city": ["Oslo", None, "Rome", "Rome"],
        "member": [True, True, False, False],
        "floor": pd.Categorical([1, 1, 2, 2]),
    }
)
SQUARE = np.array([[0.0, 1], [1, 0]])


def test_a_data_frame_is_split_into_numeric_and_nominal_columns():
    answer = cluster(PEOPLE, "kmedoids", k=2, truth=pd.Series(["a", "a", "b", None])).to_dict()
    assert answer["labels"].tolist() == [0, 0, 1, 1]
    assert answer["used"]["metric"] == "gower"
    assert answer["used"]["features"] == ["age"]
    assert answer["clusters"][1]["mode"] == {"city": "Rome", "member": False, "floor": 2}
    assert answer["validity"]["accuracy"] == 1


def test_rows_and_precomputed_matrices_are_read():
    assert cluster([[1, "a"], [2, "a"], [9, "b"]], "diana", k=2).labels.tolist() == [0, 0, 1]
    assert cluster(SQUARE, "diana", k=np.int64(2), metric="precomputed").labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("algorithm", "options", "left_out"),
    [
        ("kmeans", {}, ["city", "member", "floor"]),
        ("diana", {"metric": "manhattan"}, ["city", "member", "floor"]),
        ("diana", {"metric": "matching"}, ["age"]),
        ("cobweb", {"metric": "euclidean"}, []),
        ("diana", {"feature_weights": {"city": 0}}, ["city"]),
    ],
)
def test_unused_columns_are_named(algorithm, options, left_out):
    assert list(cluster(PEOPLE, algorithm, **options).to_dict()["left_out"]) == left_out


def test_free_text_is_left_out_unless_it_is_asked_for():
    data = Data(numeric=blobs()[0], nominal={"note": [f"note {i}" for i in range(90)]})
    assert "free text" in plan(data, "kmedoids").left_out["note"]
    assert plan(data, "kmedoids").metric == "euclidean"
    assert plan(data, "kmedoids", strict=True).metric == "gower"
    with pytest.raises(BadRequest, match="'note' cannot be used"):
        plan(data, "kmedoids", options=Options(metric="euclidean"), strict=True)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ([], {}, "no points"),
        ([[1, 2], [3]], {}, "differ in length"),
        (np.zeros((2, 2, 2)), {}, "rows of columns"),
        ([[1, 2], [3, np.nan]], {}, "Row 1, column 'x1' is nan"),
        ([[1, 2], [None, 3]], {}, "Row 1, column 'x0' is nan"),
        ([[1e300, 2]], {}, "Row 0, column 'x0'"),
        ({"a": [1, "two"]}, {}, "'a' holds int and str"),
        ({"a": [1, 2], "b": ["x"]}, {}, "'b' has 1 values for 2 points"),
        (LINE, {"weights": [1] * 6}, "weights has 6 values"),
        (LINE, {"weights": [1] * 6 + [0]}, "weight of row 6"),
        (LINE, {"truth": ["a"]}, "truth has 1 values"),
        (LINE, {"metric": "taxi"}, "metric: Input should be"),
        (LINE, {"p": 3}, "p is the power of the minkowski"),
        (LINE, {"feature_weights": {"age": 2}}, "names 'age', but the columns are: x0"),
        (LINE, {"feature_weights": {"x0": 0}}, "No column is left"),
        (LINE, {"k": 3, "height": 1}, "give k or height"),
        (LINE, {"k": 3, "reduce": 2}, "reduce leaves only 2"),
        (LINE, {"metric": "correlation"}, "at least two"),
        (LINE, {"metric": "haversine"}, "latitude and longitude, not 1"),
        ([[120, 30]], {"metric": "haversine"}, "120, which is no latitude"),
        (SQUARE, {"metric": "haversine", "scale": "std"}, "leave out scale"),
        (SQUARE, {"metric": "mahalanobis", "feature_weights": {"x0": 2}}, "undoes any weighting"),
        (WEATHER, {"metric": "cosine"}, "use matching or gower"),
        (Data(numeric=SQUARE, distances=SQUARE), {}, "only one of"),
        (Data(numeric=SQUARE), {"metric": "precomputed"}, "not points"),
        (Data(distances=np.zeros((2, 3))), {}, "square"),
        (Data(distances=np.array([[0, 1], [2, 0]])), {}, r"\[0\]\[1\] is 1; it must be symmetric"),
        (Data(distances=-SQUARE), {}, "negative"),
        (Data(distances=1 - SQUARE), {}, "are these similarities"),
        (Data(similarities=SQUARE + np.inf), {}, "finite"),
        (Data(distances=SQUARE), {"scale": "std"}, "leave out metric and scale"),
        (Data(distances=SQUARE), {"reduce": 2}, "not a matrix"),
    ],
)
def test_a_bad_request_names_its_cause(data, settings, message):
    with pytest.raises(BadRequest, match=message):
        cluster(data, "agglomerative", **settings)


@pytest.mark.parametrize(
    ("algorithm", "params", "message"),
    [
        ("k-means", {}, "Choose from kmeans, "),
        ("kmeans", {"n_clusters": 2}, "n_clusters: there is no such key. The parameters are k, "),
        ("kmeans", {"k": 0}, "greater than or equal to 1, or 'auto'"),
        ("max_min", {"start": 7}, "rows are 0 to 6"),
        ("star", {"threshold": -1}, "cannot be negative"),
        ("optics", {"eps": 1, "xi": 0.1}, "not both"),
        ("given", {"labels": [0]}, "1 values for 7 points"),
    ],
)
def test_bad_parameters_name_their_cause(algorithm, params, message):
    with pytest.raises(BadRequest, match=message):
        cluster(LINE, algorithm, **params)


def test_the_plan_shows_what_will_not_fit():
    data = Data(numeric=np.zeros((1_000_000, 2)))
    assert plan(data, "agglomerative", {"linkage": "average"}).memory > 1e12
    assert plan(data, "agglomerative").seconds > 600
    reduced = plan(data, "agglomerative", {}, Options(reduce=2000))
    assert reduced.memory < 1e9
    assert reduced.seconds < 10


def test_the_memory_estimate_covers_a_matrix():
    job = plan(Data(numeric=blobs(2500)[0], weights=np.full(2500, 2.0)), "kmedoids", {"k": 3})
    tiny = plan(Data(numeric=SQUARE), "kmedoids")
    offline.run(tiny)
    tracemalloc.start()
    offline.run(job)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert job.memory - tiny.memory == pytest.approx(peak, rel=0.2)


def test_an_exception_from_progress_ends_the_run():
    def cancel(share, stage):
        if stage == "clustering":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        cluster(LINE, "kmeans", progress=cancel)


def test_importing_loads_no_heavy_library():
    code = """
import sys, offline, stream_algos.params
offline.Options(seed=1)
print(*{"scipy", "sklearn", "numba"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == []


def test_warm_up_leaves_nothing_to_compile():
    code = """
import sys, offline
from tests.offline.samples import blobs
def signatures():
    modules = [m for name, m in sys.modules.items() if name.startswith(("offline", "stream_algos"))]
    kernels = {k for m in modules for k in vars(m).values() if hasattr(k, "py_func")}
    return {(k.__module__, k.__name__): len(k.signatures) for k in kernels if k.signatures}
offline.warm_up()
before = signatures()
for X, y in (blobs(500), blobs(30, 60)):
    X.flags.writeable = False
    for entry in offline.algorithms():
        params = {"k": 3} if "k" in entry["params"]["properties"] else {}
        params |= {"labels": y} if entry["name"] == "given" else {}
        params |= {"weights": y + 1} if entry["weights"] and len(y) == 30 else {}
        offline.cluster(X[:, ::-1], entry["name"], tendency=False, **params).to_dict()
    offline.cluster(X, "kmeans", max_k=4)
    offline.cluster(X[:, :2], "tree", metric="haversine", max_radius=1e5)
assert len(before) > 20 and signatures() == before, set(signatures().items()) - set(before.items())
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_haversine_finds_its_columns_by_name():
    # At 80 degrees north, 0.01 degrees is 193 m eastwards and 1,112 m northwards.
    places = {"speed": [1, 50, 99], "Pickup Lon": [10, 10.01, 10], "lat": [80, 80, 80.01]}
    result = cluster(places, "components", threshold=500, metric="haversine").to_dict()
    assert list(result["labels"]) == [0, 0, 1]
    assert (result["used"]["features"], [*result["left_out"]]) == (["lat", "Pickup Lon"], ["speed"])


def test_weights_too_small_to_multiply_are_refused():
    assert list(cluster([0, 1, 9], "kmeans", k=2, weights=[1e-100] * 3).labels) == [0, 0, 1]
    with pytest.raises(BadRequest, match="row 0 is 1e-300"):
        cluster([0, 1, 9], "kmeans", k=2, weights=[1e-300] * 3)


def test_the_estimate_survives_a_tiny_fraction():
    assert set(cluster([[0, 0], [1, 1], [5, 5]], "max_min", fraction=1e-300).labels) == {0, 1, 2}
