"""Promises that every registered algorithm keeps."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import offline
from tests.offline.samples import ari, blobs

ENTRIES = offline.algorithms()
X, Y = blobs()


def each(entries):
    assert entries
    return pytest.mark.parametrize("entry", entries, ids=[entry["name"] for entry in entries])


def required(entry, labels):
    """Values for the parameters that have no default."""
    return {name: {"labels": list(labels)}[name] for name in entry["params"].get("required", ())}


def run(entry, data, known=Y, **settings):
    return offline.cluster(data, entry["name"], **required(entry, known), **settings)


def as_json(result):
    return json.loads(json.dumps(result.to_dict(), allow_nan=False, default=np.ndarray.tolist))


def bad_values(schema):
    yield from (float("nan"), float("inf"), "nonsense", {})
    if schema.get("type") != "boolean":
        yield True
    for option in schema.get("anyOf", [schema]):
        for bound, step in (("minimum", -1), ("maximum", 1)):
            yield from [option[bound] + step] if bound in option else []
        yield from (option[b] for b in ("exclusiveMinimum", "exclusiveMaximum") if b in option)
        yield from [2.5] if option.get("type") == "integer" else []


@each(ENTRIES)
def test_is_described(entry):
    assert entry["summary"].endswith(".")
    assert entry["cost"]
    for name, schema in entry["params"]["properties"].items():
        assert schema["description"].endswith("."), name


@each(ENTRIES)
def test_refuses_bad_parameters_by_name(entry):
    cases = [("no_such", 1)] + [
        (name, value)
        for name, schema in entry["params"]["properties"].items()
        for value in bad_values(schema)
    ]
    for name, value in cases:
        with pytest.raises(offline.BadRequest, match=f"{name}: "):
            offline.plan(offline.Data(numeric=X), entry["name"], required(entry, Y) | {name: value})


@each(ENTRIES)
def test_finds_plain_blobs_with_its_defaults(entry):
    answer = as_json(run(entry, X, truth=Y))
    assert answer["validity"]["adjusted_rand"] > 0.9
    assert len(answer["clusters"]) == 3
    assert sum(c["size"] for c in answer["clusters"]) + answer["labels"].count(-1) == len(X)


@each(ENTRIES)
def test_finds_blobs_in_many_dimensions(entry):
    points, labels = blobs(150, 64, sigma=0.02)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(64, 64)))[0]
    assert ari(run(entry, points @ rotation, labels).labels, labels) > 0.9


@each(ENTRIES)
@pytest.mark.parametrize("n", [1, 2, 40])
def test_equal_points_are_never_parted(entry, n):
    answer = as_json(run(entry, np.full((n, 2), 0.1), [0] * n))
    assert len(answer["labels"]) == n
    assert set(answer["labels"]) in ([{0}] if n == 40 else [{0}, {-1}])
    assert answer["validity"]["silhouette"] is None
    assert answer["validity"]["undefined"]["silhouette"]


@each([entry for entry in ENTRIES if "k" in entry["params"]["properties"]])
def test_gives_k_clusters_or_one_per_distinct_point(entry):
    for k in (1, 2, 5):
        assert set(run(entry, X, k=k).labels) == set(range(k))
    assert sorted(run(entry, X[:4], k=4).labels) == [0, 1, 2, 3]
    repeated = run(entry, np.tile(X[:3], (10, 1)), k=5)
    assert as_json(repeated)["labels"] == [0, 1, 2] * 10
    with pytest.raises(offline.BadRequest, match="k is 5, but there are only 4"):
        run(entry, X[:4], k=5)


@each(ENTRIES)
def test_survives_awkward_small_inputs(entry):
    rng = np.random.default_rng(0)
    for n, d, values in [(2, 1, 9), (3, 2, 2), (5, 1, 3), (12, 3, 2), (25, 2, 4), (9, 30, 2)]:
        points = rng.integers(values, size=(n, d)) * 10.0 ** rng.integers(-3, 6, d)
        weights = 10 ** rng.uniform(-2, 2, n) if entry["weights"] and n % 2 else None
        known = rng.integers(-1, 3, n).tolist()
        assert len(as_json(run(entry, points, known, weights=weights, truth=known))["labels"]) == n


@each(ENTRIES)
def test_same_seed_same_result_and_input_untouched(entry):
    points, labels = blobs(60, sigma=3)
    points.flags.writeable = False
    first, second = (as_json(run(entry, p, labels, seed=7)) for p in (points, points.copy("F")))
    assert first == second


@each(ENTRIES)
def test_position_and_unit_do_not_matter(entry):
    expected = run(entry, X).labels
    assert ari(run(entry, X + 1.7e9).labels, expected) == 1
    assert ari(run(entry, X * 1e-6).labels, expected) == 1


@each(ENTRIES)
def test_uses_weights_or_refuses_them(entry):
    weights = np.where(Y == 0, 3.0, 2.0)
    if not entry["weights"]:
        with pytest.raises(offline.BadRequest, match=r"not take point weights.*kmeans"):
            run(entry, X, weights=weights)
        return
    answer = as_json(run(entry, X, weights=weights))
    assert ari(answer["labels"], Y) > 0.9
    for cluster in answer["clusters"]:
        assert cluster["weight"] == weights[np.equal(answer["labels"], cluster["id"])].sum()


@each(ENTRIES)
@pytest.mark.parametrize("kind", ["nominal", "mixed", "distances", "similarities"])
def test_takes_other_data_or_names_methods_that_do(entry, kind):
    nominal = {"colour": [("red", "green", None)[y] for y in Y], "size": [int(y) for y in Y]}
    data = {
        "nominal": offline.Data(nominal=nominal),
        "mixed": offline.Data(numeric=X, nominal=nominal),
        "distances": offline.Data(distances=cdist(X, X)),
        "similarities": offline.Data(similarities=1 - cdist(X, X) / 20),
    }[kind]
    if ("matrix" if data.matrix is not None else kind) not in entry["data"]:
        with pytest.raises(offline.BadRequest, match=r"These do: .*kmedoids"):
            offline.plan(data, entry["name"], required(entry, Y), strict=True)
        return
    answer = as_json(run(entry, replace(data, truth=Y)))
    assert answer["validity"]["adjusted_rand"] > 0.9
    assert not answer["left_out"]


@each(ENTRIES)
def test_takes_each_metric_or_names_methods_that_do(entry):
    points, labels = blobs(36, 3, sigma=0.1)
    for metric in ("sqeuclidean", "manhattan", "chebyshev", "cosine", "haversine", "gower"):
        columns = points if metric == "cosine" else points[:, :2]
        if metric in entry["metrics"]:
            found = as_json(run(entry, columns, labels, metric=metric))["labels"]
            assert ari(found, labels) > 0.8, metric
        else:
            with pytest.raises(offline.BadRequest, match=f"{metric} metric. These do: "):
                run(entry, columns, labels, metric=metric)


@each(ENTRIES)
def test_reduce_labels_every_point_and_says_so(entry):
    points, labels = blobs(600)
    if not entry["reduce"]:
        with pytest.raises(offline.BadRequest, match="leave out reduce"):
            run(entry, points, labels, reduce=90)
        return
    answer = as_json(run(entry, points, reduce=90, tendency=False))
    assert ari(answer["labels"], labels) > 0.9
    assert answer["reduced"]["points"] == 600
    assert 60 < answer["reduced"]["representatives"] <= 90
    for name in {"memberships", "roles", "reachability", "leaves"} & answer.keys():
        assert len(answer[name]) == 600


@each(ENTRIES)
def test_plan_travels_and_progress_rises(entry):
    plan = offline.plan(offline.Data(numeric=X), entry["name"], required(entry, Y))
    assert 0 < plan.seconds < 5
    assert 0 < plan.memory < 300e6
    shares = []
    result = offline.run(pickle.loads(pickle.dumps(plan)), lambda share, _: shares.append(share))
    assert ari(result.labels, Y) > 0.9
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 0.9)
