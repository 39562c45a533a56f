"""Hand-worked examples, through HTTP. Items are numbered from 1 in the expected groups."""

import numpy as np
import pytest

from tests.offline import samples, worked
from tests.offline.samples import LINE, lower_triangle, partition
from tests.service.samples import Stream, run_job

WEATHER = [
    {"id": day, **{name: str(cells[i]) for name, cells in samples.WEATHER.nominal.items()}}
    for i, day in enumerate(worked.DAYS)
]


def groups(result):
    if found := result.get("groups"):
        return sorted(sorted(row + 1 for row in group) for group in found)
    return partition(np.array(result["labels"]))


def run(http, algorithm, params=None, **request):
    request = {k: v.tolist() if type(v) is np.ndarray else v for k, v in request.items()}
    return run_job(http, "/v1", algorithm, params, **request)


@pytest.mark.parametrize(("linkage", "heights"), worked.HEIGHTS.items())
def test_linkage_on_distances(http, linkage, heights):
    result = run(http, "agglomerative", {"linkage": linkage, "k": 2}, distances=worked.DISTANCES)
    assert [merge[2] for merge in result["linkage"]] == pytest.approx(heights, abs=1e-4)


@pytest.mark.parametrize(("linkage", "expected"), worked.HALVES.items())
def test_linkage_on_similarities(http, linkage, expected):
    params = {"linkage": linkage, "k": 2}
    assert groups(run(http, "agglomerative", params, similarities=worked.SIMILARITIES)) == expected


def test_diana(http):
    assert groups(run(http, "diana", {"k": 2}, distances=worked.SEVEN)) == worked.SEVEN_HALVES


@pytest.mark.parametrize(("algorithm", "expected"), worked.GRAPH_GROUPS.items())
def test_graphs(http, algorithm, expected):
    assert groups(run(http, algorithm, {"threshold": 0.6}, similarities=worked.GRAPH)) == expected


def test_components_of_a_sparse_graph(http):
    similarities = lower_triangle(worked.SPARSE, 1)
    result = run(http, "components", {"threshold": 0.6}, similarities=similarities)
    assert groups(result) == worked.SPARSE_GROUPS


@pytest.mark.parametrize(("algorithm", "params"), worked.LINE_PARAMS.items())
def test_chain_map_and_max_min(http, algorithm, params):
    assert groups(run(http, algorithm, params, points=LINE)) == worked.LINE_GROUPS


def test_indices(http):
    points = [{"v": v, "label": label} for v, label in zip(LINE, worked.LINE_TRUTH, strict=True)]
    validity = run(http, "given", {"labels": worked.LINE_LABELS}, points=points)["validity"]
    expected = worked.LINE_INDICES | {"admissible": True}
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


@pytest.mark.parametrize(("split", "utility"), worked.UTILITIES.items())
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
