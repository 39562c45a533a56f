"""Linkage, division, BIRCH, CURE and CHAMELEON."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from offline import BadRequest, Data, cluster
from offline.methods.hierarchies.chameleon.bisection import bisect
from tests.offline.samples import WEATHER, ari, blobs, partition, rings

LINKAGES = ["single", "complete", "average", "centroid", "ward"]


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize(("n", "d"), [(700, 2), (60, 60)])
def test_linkage_agrees_with_scipy(linkage, n, d):
    X = np.random.default_rng(0).normal(size=(n, d))
    expected = hierarchy.linkage(X, linkage)
    for data in (X, Data(distances=cdist(X, X))):
        found = cluster(data, "agglomerative", linkage=linkage, k=4).details["linkage"]
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_a_weight_is_so_many_copies(linkage):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(40, 3)), rng.integers(1, 5, 40)
    expected = hierarchy.linkage(X.repeat(weights, axis=0), linkage)[-39:, 2]
    result = cluster(X, "agglomerative", linkage=linkage, k=2, weights=weights)
    np.testing.assert_allclose(result.details["linkage"][:, 2], expected)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_isolated_branches_are_flagged(linkage):
    X, y = blobs(300)
    X[:3] = [[60, 60], [60.1, 60], [-70, 0]]
    flagged = cluster(X, "agglomerative", linkage=linkage, k=3)
    assert {0, 1, 2} <= set(flagged.details["outliers"])
    assert len(flagged.details["outliers"]) < 15
    assert flagged.labels.min() == 0
    labels = cluster(X, "agglomerative", linkage=linkage, k=3, outliers="noise").labels
    assert np.flatnonzero(labels == -1).tolist() == flagged.details["outliers"].tolist()
    assert ari(labels[labels >= 0], y[labels >= 0]) == 1


def test_ward_needs_means():
    with pytest.raises(BadRequest, match="Use single, complete or average"):
        cluster(WEATHER, "agglomerative", linkage="ward")
    assert cluster(WEATHER, "agglomerative", k=2).estimated == {"linkage": "average"}


def test_reduced_ward_draws_the_dendrogram_of_its_representatives():
    X, y = blobs(20_000, 4)
    result = cluster(X, "agglomerative", k=3, reduce=200)
    merges, leaves = result.details["linkage"], result.details["leaves"]
    assert ari(hierarchy.fcluster(merges, 3, "maxclust")[leaves], y) == 1
    assert merges[-2:, 2] ** 2 @ [0.5, 0.5] == pytest.approx(result.validity["separation"])


def test_diana_weighs_the_mean_distances():
    points = [0, 4, 5, 9.5]
    assert cluster(points, "diana", k=2).labels.tolist() == [0, 0, 0, 1]
    assert cluster(points, "diana", k=2, weights=[1, 1, 1, 9]).labels.tolist() == [0, 0, 0, 1]
    assert cluster(points, "diana", k=2, weights=[1, 1, 9, 1]).labels.tolist() == [0, 1, 1, 1]


def test_bisecting_splits_by_variance_or_by_total_error():
    X = [*np.linspace(0, 4, 50), 100, 106]
    assert partition(cluster(X, "bisecting_kmeans", k=3).labels)[1:] == [[51], [52]]
    assert partition(cluster(X, "bisecting_kmeans", k=3, split="sse").labels)[2] == [51, 52]


def test_monothetic_rules_describe_the_clusters():
    columns = {"age": [20, 22, 21, 60, 62, 61], "city": ["Oslo", "Oslo", "Rome"] + ["Lima"] * 3}
    result = cluster(columns, "monothetic", k=3)
    assert result.labels.tolist() == [0, 0, 1, 2, 2, 2]
    assert result.details["rules"] == [
        'city != "Lima" and city = "Oslo"',
        'city != "Lima" and city != "Oslo"',
        'city = "Lima"',
    ]
    assert [child["size"] for child in result.details["tree"]["children"]] == [3, 3]
    numeric = cluster({"age": columns["age"]}, "monothetic", k=2, scale="standard")
    assert numeric.details["rules"] == ["age <= 40.0", "age > 40.0"]


def test_monothetic_rules_hold_for_every_point_after_reduce():
    X = np.random.default_rng(0).random((2000, 2)) * [3, 1]
    result = cluster(X, "monothetic", k=2, reduce=40)
    column, sign, limit = result.details["rules"][0].split()
    assert column == "x0"
    np.testing.assert_array_equal(result.labels == 0, (X[:, 0] <= float(limit)) == (sign == "<="))


def test_monothetic_takes_the_test_that_removes_most_entropy():
    table = np.array(list(WEATHER.nominal.values())).T

    def entropy(rows):
        counts = np.concatenate([np.unique(column, return_counts=True)[1] for column in rows.T])
        return -counts @ np.log(counts / len(rows))

    sides = [column == value for column in table.T for value in set(column)]
    best = min(sides, key=lambda side: entropy(table[side]) + entropy(table[~side]))
    result = cluster(WEATHER, "monothetic", k=2)
    assert ari(result.labels, best) == 1
    gain = entropy(table) - entropy(table[best]) - entropy(table[~best])
    assert result.details["tree"]["height"] == pytest.approx(gain)


@pytest.mark.parametrize("branching_factor", [3, 4, 50])
def test_birch_raises_its_threshold_to_fit_the_budget(branching_factor):
    X, y = blobs(3000, k=6)
    result = cluster(
        X[np.argsort(X[:, 0])], "birch", k=6, max_subclusters=300, branching_factor=branching_factor
    )
    assert 50 < result.details["subclusters"] <= 300
    assert 0 < result.estimated["threshold"] < 0.3
    assert ari(result.labels, y[np.argsort(X[:, 0])]) == 1


def test_birch_threshold_bounds_the_radius():
    square = [[0, 0], [2, 0], [0, 2], [2, 2]]  # its radius is 1.414
    assert cluster(square, "birch", k=1, threshold=1.42).details["subclusters"] == 1
    assert cluster(square, "birch", k=1, threshold=1.41).details["subclusters"] == 2


def test_cure_keeps_small_sparse_clusters_beside_large_dense_ones():
    centres = [[0, 0], [3, 0], [6, 0.5], [30, 0], [36, 5], [36, -5], [42, 0], [30, 9]]
    y = np.repeat(range(8), [1000] * 3 + [50] * 5)
    noise = np.random.default_rng(0).normal(size=(len(y), 2)) * np.where(y < 3, 0.3, 0.8)[:, None]
    result = cluster(np.take(centres, y, axis=0) + noise, "cure", k=8, sample=1500)
    assert ari(result.labels[y >= 3], y[y >= 3]) > 0.95
    assert ari(result.labels, y) > 0.99


@pytest.mark.parametrize("k", [2, 6])
def test_cure_finds_a_disc_in_a_ring_despite_outliers(k):
    X, y = rings()
    corners = np.repeat([[3, 3], [3, -3], [-3, 3], [-3, -3]], 3, axis=0)
    X = np.vstack([X, corners + np.random.default_rng(0).normal(0, 0.05, (12, 2))])
    assert ari(cluster(X, "cure", k=k).labels[: len(y)], y) == 1
    assert ari(cluster(X, "cure", k=k, shrink=1).labels[: len(y)], y) < 0.9


def test_chameleon_parts_shapes_that_noise_and_a_bridge_connect():
    rng = np.random.default_rng(0)
    X, y = rings(1600)
    bars = rng.uniform([2.4, -2], [2.9, 2], (1200, 2)) + np.outer(np.arange(1200) % 2, [1, 0])
    bridge = np.column_stack([np.linspace(-2, 4, 80), rng.normal(0, 0.02, 80)])
    X = np.vstack([X, bars, bridge, rng.uniform([-2.5, -2.5], [4.5, 2.5], (200, 2))])
    y = np.append(y, 2 + np.arange(1200) % 2)
    assert ari(cluster(X, "chameleon", k=4).labels[: len(y)], y) > 0.95
    assert ari(cluster(X, "kmeans", k=4).labels[: len(y)], y) < 0.6


@pytest.mark.parametrize(
    ("name", "params"), [("chameleon", {}), ("cure", {}), ("agglomerative", {"linkage": "single"})]
)
def test_auto_k_follows_shapes(name, params):
    X, y = rings()
    assert ari(cluster(X, name, **params).labels, y) > 0.95


def test_bisection_cuts_a_strip_across_its_weak_seam():
    cells = np.column_stack(np.divmod(np.arange(600), 10))
    left = cells[:, 0] < 22
    weights = (cdist(cells, cells) == 1) * np.where(np.equal.outer(left, left), 1, 0.3)
    assert ari(bisect(csr_array(weights), np.random.default_rng(0)), left) == 1


def test_bisection_of_a_hub_is_balanced():
    weights = np.zeros((400, 400))
    weights[0, 1:] = weights[1:, 0] = 1
    assert 100 <= bisect(csr_array(weights), np.random.default_rng(0)).sum() <= 300


@pytest.mark.parametrize("algorithm", ["bisecting_kmeans", "diana", "monothetic", "cobweb"])
def test_a_tree_counts_points_after_reduce(algorithm):
    X = np.random.default_rng(0).random((900, 2))
    result = cluster(X, algorithm, reduce=40, **({} if algorithm == "cobweb" else {"k": 3}))

    def sizes(node):
        if "cluster" in node:
            return {node["cluster"]: node["size"]}
        assert node["size"] == sum(child["size"] for child in node["children"])
        return {c: size for child in node["children"] for c, size in sizes(child).items()}

    assert sizes(result.details["tree"]) == dict(enumerate(np.bincount(result.labels)))


def test_diana_names_the_rows_that_leave_after_reduce():
    result = cluster(blobs(900, k=2)[0], "diana", k=2, reduce=40)
    tree = result.details["tree"]
    assert set(result.labels[tree["splinter"]]) == {tree["children"][0]["cluster"]}


def test_diana_reports_progress_within_its_first_split():
    told = []
    cluster(blobs(1500)[0], "diana", k=2, progress=lambda share, _: told.append(share))
    assert len([share for share in told if 0.05 < share < 0.9]) > 5
