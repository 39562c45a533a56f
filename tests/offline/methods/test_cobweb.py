"""COBWEB and CLASSIT."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from offline import cluster
from tests.offline.samples import WEATHER, ari, blobs


@pytest.mark.parametrize("seed", range(3))
def test_the_top_split_of_iris_isolates_setosa(seed):
    iris = load_iris()
    labels = cluster(iris.data, "cobweb", seed=seed).labels
    assert ari(labels == labels[0], iris.target == 0) == 1


def test_the_tree_agrees_with_the_category_utility_index():
    result = cluster(WEATHER, "cobweb", orders=20)
    assert result.details["utility"] == pytest.approx(result.validity["category_utility"])
    assert result.details["utility"] > 0.3163  # that of the best split by one attribute


def test_classit_utility_is_as_published():
    labels = np.array([0, 0, 1, 1])
    X = np.array([0, 1, 100, 104])
    result = cluster(X, "cobweb", acuity=3, orders=0)
    assert result.labels.tolist() == labels.tolist()
    expected = (1 / 3 - 1 / X.std()) / (2 * np.sqrt(np.pi)) / 2
    assert result.details["utility"] == pytest.approx(expected)


def test_all_four_operators_are_used():
    X, _ = blobs(300, sigma=3)
    operations = cluster(X, "cobweb", orders=0).details["operations"]
    assert list(operations) == ["add", "create", "merge", "split"]
    assert min(operations.values()) > 0


def test_concepts_nest_and_describe_their_points():
    result = cluster(WEATHER, "cobweb")
    tree = result.details["tree"]
    assert tree["values"]["windy"] == [
        {"value": "false", "share": pytest.approx(8 / 14)},
        {"value": "true", "share": pytest.approx(6 / 14)},
    ]
    assert {c["cluster"]: c["size"] for c in tree["children"]} == dict(
        enumerate(np.bincount(result.labels))
    )
    for child in tree["children"]:
        assert sum(below["size"] for below in child["children"]) == child["size"]
    finer = cluster(WEATHER, "cobweb", depth=2).labels
    assert (
        len(set(zip(finer, result.labels, strict=True)))
        == finer.max() + 1
        > result.labels.max() + 1
    )


def test_acuity_and_cutoff_stop_the_tree_from_growing():
    X, _ = blobs()
    assert cluster(X, "cobweb", acuity=50).labels.max() == 0
    assert cluster(X, "cobweb", cutoff=5).labels.max() == 0
    assert cluster(X, "cobweb", acuity=0.01, depth=20).labels.max() > 80


def test_feature_weights_choose_the_top_split():
    for column in ("windy", "humidity"):
        labels = cluster(WEATHER, "cobweb", feature_weights={column: 20}).labels
        assert ari(labels, WEATHER.nominal[column]) == 1
