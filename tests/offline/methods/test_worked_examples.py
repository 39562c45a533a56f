"""Examples small enough to check by hand. Items are numbered from 1."""

import numpy as np
import pytest

from offline import Data, cluster
from tests.offline.samples import LINE, WEATHER, lower_triangle, partition

DISTANCES = Data(distances=lower_triangle("2 / 6 5 / 10 9 4 / 9 8 5 3"))
SIMILARITIES = Data(similarities=lower_triangle(".9 / .1 .7 / .65 .6 .4 / .2 .5 .3 .8", 1))
SEVEN = Data(
    distances=lower_triangle("10 / 7 7 / 30 23 21 / 29 25 22 7 / 38 34 31 10 11 / 42 36 36 13 17 9")
)
GRAPH = Data(similarities=lower_triangle(".5 / .9 .8 / .4 .4 .7 / .3 .5 .6 .9 / .2 .1 .5 .8 .6", 1))


def groups(result):
    return [(group + 1).tolist() for group in result.details["groups"]]


@pytest.mark.parametrize(
    ("linkage", "heights"),
    [("single", [2, 3, 4, 5]), ("complete", [2, 3, 5, 10]), ("average", [2, 3, 4.5, 47 / 6])],
)
def test_merge_heights(linkage, heights):
    merges = cluster(DISTANCES, "agglomerative", linkage=linkage).details["linkage"]
    assert merges[:, 2] == pytest.approx(heights)
    assert merges[:, [0, 1, 3]].tolist() == [[0, 1, 2], [3, 4, 2], [2, 6, 3], [5, 7, 5]]


def test_cut_by_height_includes_merges_at_that_height():
    labels = cluster(DISTANCES, "agglomerative", linkage="single", height=3).labels
    assert partition(labels) == [[1, 2], [3], [4, 5]]


@pytest.mark.parametrize(
    ("linkage", "expected"),
    [
        ("single", [[1, 2, 3], [4, 5]]),
        ("complete", [[1, 2], [3, 4, 5]]),
        ("average", [[1, 2, 4, 5], [3]]),
    ],
)
def test_linkage_on_similarities(linkage, expected):
    assert (
        partition(cluster(SIMILARITIES, "agglomerative", linkage=linkage, k=2).labels) == expected
    )


def test_diana_moves_points_in_order():
    result = cluster(SEVEN, "diana", k=2)
    assert partition(result.labels) == [[1, 2, 3], [4, 5, 6, 7]]
    assert (result.details["tree"]["splinter"] + 1).tolist() == [1, 3, 2]
    assert result.details["tree"]["height"] == 42


def test_diana_from_the_farthest_pair():
    points = [0, 4, 5.5, 6, 7, 10]
    assert partition(cluster(points, "diana", k=2, split="farthest").labels)[0] == [1, 2]
    assert partition(cluster([0, 4.9, 6, 7, 8, 10], "diana", k=2).labels)[0] == [1]


def test_threshold_graph():
    assert groups(cluster(GRAPH, "cliques", threshold=0.6)) == [
        [1, 3],
        [2, 3],
        [3, 4, 5],
        [4, 5, 6],
    ]
    assert groups(cluster(GRAPH, "star", threshold=0.6)) == [[1, 2, 3, 4, 5], [4, 5, 6]]
    assert partition(cluster(GRAPH, "components", threshold=0.6).labels) == [[1, 2, 3, 4, 5, 6]]


def test_components_of_a_sparse_graph():
    edges = Data(similarities=lower_triangle("0 / 0 0 / 0 0 1 / 0 1 0 0 / 0 0 0 0 1"))
    assert partition(cluster(edges, "components", threshold=0.6).labels) == [[1], [2, 5, 6], [3, 4]]


@pytest.mark.parametrize(
    ("name", "params"), [("chain_map", {"threshold": 5}), ("max_min", {"fraction": 0.4})]
)
def test_chain_map_and_max_min(name, params):
    expected = [[1, 2, 3], [4, 5], [6, 7]]
    assert partition(cluster(LINE, name, **params).labels) == expected
    assert partition(cluster(LINE, name).labels) == expected


def test_start_and_limits_of_chain_map_and_max_min():
    walk = cluster(LINE, "chain_map", threshold=5, start=4).details
    assert walk["ordering"].tolist() == [4, 3, 2, 1, 0, 5, 6]
    assert walk["steps"].tolist() == [np.inf, 1, 8, 1, 1, 20, 2]
    assert cluster(LINE, "max_min", fraction=0.4, start=5).details["medoids"].tolist() == [5, 0, 3]
    assert cluster(LINE, "max_min", fraction=0.5).details["medoids"].tolist() == [0, 6]


def test_indices():
    validity = cluster(LINE, "given", labels=[0, 0, 0, 1, 1, 2, 2], truth=list("aabbbcc")).validity
    assert validity.pop("undefined") == {"category_utility": "it needs nominal attributes"}
    assert validity.pop("category_utility") is None
    assert validity.pop("admissible") is True
    assert validity == pytest.approx(
        {
            "cohesion": 4.5,
            "separation": 483.2143,
            "silhouette": 0.85427,
            "dunn": 4,
            "calinski_harabasz": 214.762,
            "davies_bouldin": 0.13617,
            "rand": 17 / 21,
            "adjusted_rand": 0.475,
            "jaccard": 3 / 7,
            "pair_precision": 0.6,
            "pair_recall": 0.6,
            "purity": 8 / 9,
            "weighted_purity": 6 / 7,
            "accuracy": 6 / 7,
            "nmi": 0.74718,
            "noise_share": 0,
        },
        rel=5e-5,
    )


def test_dbscan_on_nominal_data():
    days = np.array(list("ABCDEFGHIJKLMN"))
    loose = cluster(WEATHER, "dbscan", metric="matching", eps=1, min_samples=3)
    assert set(loose.labels) == {0, -1}
    assert "".join(days[loose.labels == -1]) == "K"
    strict = cluster(WEATHER, "dbscan", eps=1, min_samples=4)
    core = strict.details["roles"] == "core"
    assert "".join(days[core]) == "ADE"
    assert strict.labels[core].tolist() == [0, 1, 2]
    assert "".join(days[strict.details["roles"] == "noise"]) == "GKLM"


@pytest.mark.parametrize(("column", "utility"), [("humidity", 0.31633), ("outlook", 0.25204)])
def test_category_utility(column, utility):
    result = cluster(WEATHER, "given", labels=list(WEATHER.nominal[column]))
    assert result.validity["category_utility"] == pytest.approx(utility, abs=5e-6)
    assert all(c["mode"][column] == c["name"] for c in result.to_dict()["clusters"])
