"""Hand-worked examples, through HTTP. Items are numbered from 1 in the expected groups."""

import numpy as np
import pytest

from tests.service.samples import Stream, run_job

LINE = [0, 1, 2, 10, 11, 20, 22]
WEATHER = [
    dict(zip(["id", "outlook", "temperature", "humidity", "windy"], row.split(), strict=True))
    for row in """\
A sunny hot high false
B sunny hot high true
C overcast hot high false
D rainy mild high false
E rainy cool normal false
F rainy cool normal true
G overcast cool normal true
H sunny mild high false
I sunny cool normal false
J rainy mild normal false
K sunny mild normal true
L overcast mild high true
M overcast hot normal false
N rainy mild high true""".splitlines()
]


def square(triangle, diagonal=0):
    rows = [[float(value) for value in row.split()] for row in triangle.split("/")]
    matrix = np.eye(len(rows) + 1) * diagonal
    for i, row in enumerate(rows, 1):
        matrix[i, :i] = matrix[:i, i] = row
    return matrix.tolist()


def groups(result):
    labels = np.array(result["labels"])
    members = result.get("groups") or [np.flatnonzero(labels == k) for k in set(labels) - {-1}]
    return sorted("".join(str(row + 1) for row in sorted(group)) for group in members)


def run(http, algorithm, params=None, **request):
    return run_job(http, "/v1", algorithm, params, **request)


@pytest.mark.parametrize(
    ("linkage", "heights"),
    [("single", [2, 3, 4, 5]), ("complete", [2, 3, 5, 10]), ("average", [2, 3, 4.5, 7.8333])],
)
def test_linkage_on_distances(http, linkage, heights):
    distances = square("2 / 6 5 / 10 9 4 / 9 8 5 3")
    result = run(http, "agglomerative", {"linkage": linkage, "k": 2}, distances=distances)
    assert [merge[2] for merge in result["linkage"]] == pytest.approx(heights, abs=1e-4)


@pytest.mark.parametrize(
    ("linkage", "expected"),
    [("single", ["123", "45"]), ("complete", ["12", "345"]), ("average", ["1245", "3"])],
)
def test_linkage_on_similarities(http, linkage, expected):
    similarities = square(".9 / .1 .7 / .65 .6 .4 / .2 .5 .3 .8", 1)
    result = run(http, "agglomerative", {"linkage": linkage, "k": 2}, similarities=similarities)
    assert groups(result) == expected


def test_diana(http):
    distances = square("10 / 7 7 / 30 23 21 / 29 25 22 7 / 38 34 31 10 11 / 42 36 36 13 17 9")
    assert groups(run(http, "diana", {"k": 2}, distances=distances)) == ["123", "4567"]


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [
        ("cliques", ["13", "23", "345", "456"]),
        ("star", ["12345", "456"]),
        ("components", ["123456"]),
    ],
)
def test_graphs(http, algorithm, expected):
    similarities = square(".5 / .9 .8 / .4 .4 .7 / .3 .5 .6 .9 / .2 .1 .5 .8 .6", 1)
    assert groups(run(http, algorithm, {"threshold": 0.6}, similarities=similarities)) == expected


def test_components_of_a_sparse_graph(http):
    similarities = square("0 / 0 0 / 0 0 1 / 0 1 0 0 / 0 0 0 0 1", 1)
    result = run(http, "components", {"threshold": 0.6}, similarities=similarities)
    assert groups(result) == ["1", "256", "34"]


@pytest.mark.parametrize(
    ("algorithm", "params"), [("chain_map", {"threshold": 5}), ("max_min", {"fraction": 0.4})]
)
def test_chain_map_and_max_min(http, algorithm, params):
    assert groups(run(http, algorithm, params, points=LINE)) == ["123", "45", "67"]


def test_indices(http):
    points = [{"v": v, "label": label} for v, label in zip(LINE, "aabbbcc", strict=True)]
    validity = run(http, "given", {"labels": [0, 0, 0, 1, 1, 2, 2]}, points=points)["validity"]
    expected = {
        "cohesion": 4.5,
        "separation": 483.2143,
        "silhouette": 0.85427,
        "dunn": 4,
        "calinski_harabasz": 214.762,
        "davies_bouldin": 0.13617,
        "admissible": True,
        "rand": 17 / 21,
        "adjusted_rand": 0.475,
        "jaccard": 3 / 7,
        "pair_precision": 0.6,
        "pair_recall": 0.6,
        "purity": 8 / 9,
        "weighted_purity": 6 / 7,
        "accuracy": 6 / 7,
        "nmi": 0.74718,
    }
    assert {name: validity[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_dbscan_on_a_stream_of_nominal_points(http):
    stream = Stream(http, "weather")
    stream.post(WEATHER)

    def roles(min_samples):
        params = {"eps": 1, "min_samples": min_samples}
        result = run_job(http, stream.path, "dbscan", params, metric="matching")
        named = list(zip(result["ids"], result["roles"], strict=True))
        cores, noise = ("".join(i for i, r in named if r == role) for role in ("core", "noise"))
        return len(result["clusters"]), cores, noise

    assert roles(3)[::2] == (1, "K")
    assert roles(4) == (3, "ADE", "GKLM")


@pytest.mark.parametrize(("split", "utility"), [("humidity", 0.31633), ("outlook", 0.25204)])
def test_category_utility(http, split, utility):
    labels = np.unique([row[split] for row in WEATHER], return_inverse=True)[1].tolist()
    for points in (WEATHER, [list(row.values())[1:] for row in WEATHER]):
        result = run(http, "given", {"labels": labels}, points=points)
        assert result["validity"]["category_utility"] == pytest.approx(utility, abs=1e-5)


def test_dbscan_with_a_huge_eps_finds_one_cluster_in_bounded_memory(http):
    points = np.random.default_rng(0).random((50_000, 2)).tolist()
    assert set(run(http, "dbscan", {"eps": 2}, points=points)["labels"]) == {0}


def test_degenerate_fits(http):
    def centres(result):
        return sorted(cluster["center"][0] for cluster in result["clusters"])

    mixture = run(http, "gaussian_mixture", {"k": 2}, points=[[v, 7] for v in (0, 0, 20001, 20001)])
    assert centres(mixture) == pytest.approx([0, 20001])
    fuzzy = run(http, "fuzzy_cmeans", {"k": 2, "m": 1.0001}, points=[0, 0.1, 1, 1.1])
    assert centres(fuzzy) == pytest.approx([0.05, 1.05])


def test_infinity_and_undefined_indices_are_null(http):
    assert None in run(http, "optics", {"min_samples": 2}, points=LINE)["reachability"]
    validity = run(http, "kmeans", {"k": 1}, points=LINE)["validity"]
    assert validity["silhouette"] is None
    assert validity["undefined"]["silhouette"]
