"""An automatic choice takes a value that recurs for one point, however heavy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from offline import Data, algorithms, cluster
from tests.offline.samples import ari, blobs

ADDRESSES, TOWNS = blobs(75, sigma=0.6)
COUNTS = {
    "equal": np.full(75, 12),
    "unequal": np.random.default_rng(0).integers(1, 25, 75),
    "power law": 200 // np.random.default_rng(0).permutation(np.arange(1, 76)),
    "one giant": np.append(600, np.full(74, 3)),
}
# These choose nothing from the points, or leave it to the online model.
ENTRIES = [e for e in algorithms() if e["name"] not in ("given", "cobweb", "denstream")]
CHOOSERS = [(entry["name"], {}) for entry in ENTRIES] + [("agglomerative", {"linkage": "single"})]
USUAL = ["kmeans", "kmedoids", "gaussian_mixture", "agglomerative", "dbscan", "hdbscan"]


def assert_found(labels, truth):
    assert len(set(labels) - {-1}) == len(set(truth))
    assert ari(labels, truth) > 0.9


@pytest.mark.parametrize(("name", "params"), CHOOSERS)
@pytest.mark.parametrize("counts", COUNTS)
def test_three_towns_of_repeated_addresses_are_three(name, params, counts):
    rows = np.random.default_rng(1).permutation(np.arange(75).repeat(COUNTS[counts]))
    assert_found(cluster(ADDRESSES[rows], name, **params).labels, TOWNS[rows])


@pytest.mark.parametrize("name", [entry["name"] for entry in ENTRIES if entry["weights"]])
def test_counts_given_as_weights_are_the_same(name):
    assert_found(cluster(ADDRESSES, name, weights=COUNTS["power law"]).labels, TOWNS)


@pytest.mark.parametrize("name", ["kmedoids", "agglomerative", "dbscan", "hdbscan", "components"])
def test_copies_are_found_in_a_matrix(name):
    rows = np.arange(75).repeat(6)
    data = Data(distances=cdist(ADDRESSES[rows], ADDRESSES[rows]))
    assert_found(cluster(data, name).labels, TOWNS[rows])


@pytest.mark.parametrize("name", ["kmedoids", "agglomerative", "monothetic", "dbscan", "hdbscan"])
def test_nominal_kinds_with_rare_variants_stay_whole(name):
    rng, kinds = np.random.default_rng(0), np.arange(300) % 4
    cells = np.where(rng.random((300, 8)) < 0.05, rng.integers(4, size=(300, 8)), kinds[:, None])
    assert_found(cluster(cells.astype(str), name).labels, kinds)


@pytest.mark.parametrize("name", USUAL)
def test_the_counts_of_rounded_values_still_show_their_groups(name):
    rng, groups = np.random.default_rng(0), np.arange(1200) % 3
    assert_found(cluster(rng.normal(25 + 20 * groups, 3.5).round(), name).labels, groups)
    assert cluster(rng.normal(40, 10, 1200).round(), name).labels.max() == 0


@pytest.mark.parametrize("name", USUAL)
def test_a_common_value_is_a_cluster_only_if_it_is_remote(name):
    points, labels = blobs(600, sigma=1)
    points[:100], labels[:100] = points[0], labels[0]
    assert_found(cluster(points, name).labels, labels)
    points[:100], labels[:100] = (12, 12), 3
    assert_found(cluster(points, name).labels, labels)


@pytest.mark.parametrize("name", ["kmedoids", "agglomerative", "dbscan", "hdbscan"])
def test_categories_are_a_cluster_each(name):
    rows = np.arange(400)
    assert_found(cluster(blobs(5, k=5)[0][rows % 5], name).labels, rows % 5)
    assert_found(cluster({"kind": (rows % 20).astype(str)}, name).labels, rows % 20)


def test_repeating_every_row_changes_no_choice():
    repeated = ADDRESSES.repeat(12, axis=0)
    once, again = (cluster(points, "dbscan").estimated for points in (ADDRESSES, repeated))
    assert again == pytest.approx({"eps": once["eps"], "min_samples": 12 * once["min_samples"]})
    once, again = (cluster(points, "birch").details["curves"] for points in (ADDRESSES, repeated))
    assert again["silhouette"] == pytest.approx(once["silhouette"])
    assert again["sse"] == pytest.approx(12 * np.array(once["sse"]))
