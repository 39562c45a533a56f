"""Examples small enough to check by hand. Items are numbered from 1."""

import numpy as np
import pytest

from offline import Data, cluster
from tests.offline import worked
from tests.offline.samples import LINE, WEATHER, lower_triangle, partition

DISTANCES = Data(distances=worked.DISTANCES)


def groups(result):
    return [(group + 1).tolist() for group in result.details["groups"]]


@pytest.mark.parametrize(("linkage", "heights"), worked.HEIGHTS.items())
def test_merge_heights(linkage, heights):
    merges = cluster(DISTANCES, "agglomerative", linkage=linkage).details["linkage"]
    assert merges[:, 2] == pytest.approx(heights)
    assert merges[:, [0, 1, 3]].tolist() == [[0, 1, 2], [3, 4, 2], [2, 6, 3], [5, 7, 5]]


def test_cut_by_height_includes_merges_at_that_height():
    labels = cluster(DISTANCES, "agglomerative", linkage="single", height=3).labels
    assert partition(labels) == [[1, 2], [3], [4, 5]]


@pytest.mark.parametrize(("linkage", "expected"), worked.HALVES.items())
def test_linkage_on_similarities(linkage, expected):
    result = cluster(Data(similarities=worked.SIMILARITIES), "agglomerative", linkage=linkage, k=2)
    assert partition(result.labels) == expected


def test_diana_moves_points_in_order():
    result = cluster(Data(distances=worked.SEVEN), "diana", k=2)
    assert partition(result.labels) == worked.SEVEN_HALVES
    assert (result.details["tree"]["splinter"] + 1).tolist() == [1, 3, 2]
    assert result.details["tree"]["height"] == 42


def test_diana_from_the_farthest_pair():
    points = [0, 4, 5.5, 6, 7, 10]
    assert partition(cluster(points, "diana", k=2, split="farthest").labels)[0] == [1, 2]
    assert partition(cluster([0, 4.9, 6, 7, 8, 10], "diana", k=2).labels)[0] == [1]


@pytest.mark.parametrize(("name", "expected"), worked.GRAPH_GROUPS.items())
def test_threshold_graph(name, expected):
    result = cluster(Data(similarities=worked.GRAPH), name, threshold=0.6)
    assert (partition(result.labels) if name == "components" else groups(result)) == expected


def test_components_of_a_sparse_graph():
    edges = Data(similarities=lower_triangle(worked.SPARSE))
    assert partition(cluster(edges, "components", threshold=0.6).labels) == worked.SPARSE_GROUPS


@pytest.mark.parametrize(("name", "params"), worked.LINE_PARAMS.items())
def test_chain_map_and_max_min(name, params):
    assert partition(cluster(LINE, name, **params).labels) == worked.LINE_GROUPS
    assert partition(cluster(LINE, name).labels) == worked.LINE_GROUPS


def test_start_and_limits_of_chain_map_and_max_min():
    walk = cluster(LINE, "chain_map", threshold=5, start=4).details
    assert walk["ordering"].tolist() == [4, 3, 2, 1, 0, 5, 6]
    assert walk["steps"].tolist() == [np.inf, 1, 8, 1, 1, 20, 2]
    assert cluster(LINE, "max_min", fraction=0.4, start=5).details["medoids"].tolist() == [5, 0, 3]
    assert cluster(LINE, "max_min", fraction=0.5).details["medoids"].tolist() == [0, 6]


def test_indices():
    validity = cluster(LINE, "given", labels=worked.LINE_LABELS, truth=worked.LINE_TRUTH).validity
    assert validity.pop("undefined") == {"category_utility": "it needs nominal attributes"}
    assert validity.pop("category_utility") is None
    assert validity.pop("admissible") is True
    assert validity == pytest.approx(worked.LINE_INDICES, rel=5e-5)


def test_dbscan_on_nominal_data():
    days = np.array(list(worked.DAYS))
    loose = cluster(WEATHER, "dbscan", metric="matching", eps=1, min_samples=3)
    assert set(loose.labels) == {0, -1}
    assert "".join(days[loose.labels == -1]) == "K"
    strict = cluster(WEATHER, "dbscan", eps=1, min_samples=4)
    core = strict.details["roles"] == "core"
    assert "".join(days[core]) == "ADE"
    assert strict.labels[core].tolist() == [0, 1, 2]
    assert "".join(days[strict.details["roles"] == "noise"]) == "GKLM"


@pytest.mark.parametrize(("column", "utility"), worked.UTILITIES.items())
def test_category_utility(column, utility):
    result = cluster(WEATHER, "given", labels=list(WEATHER.nominal[column]))
    assert result.validity["category_utility"] == pytest.approx(utility, abs=5e-6)
    assert all(c["mode"][column] == c["name"] for c in result.to_dict()["clusters"])
