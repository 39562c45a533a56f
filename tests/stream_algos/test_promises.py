"""What holds for both models, under every kind of setting."""

import doctest
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba.core.dispatcher import Dispatcher

import stream_algos
from stream_algos import (
    MAX_MAGNITUDE,
    MAX_WEIGHT,
    BadPoint,
    DenStream,
    DenStreamParams,
    KMeansParams,
    OnlineKMeans,
    bad_points,
)
from tests.stream_algos.streams import blobs, with_noise

MODELS = {
    "denstream": lambda: DenStream(max_micro_clusters=64),
    "fading": lambda: DenStream(40, max_micro_clusters=32),
    "scaled": lambda: DenStream(300, scale="standard", max_micro_clusters=64),
    "named": lambda: DenStream(features=["a", "b"], max_micro_clusters=64),
    "epsilon": lambda: DenStream(100, epsilon=0.5, max_micro_clusters=32),
    "radii": lambda: DenStream(100, link="radii", max_micro_clusters=32),
    "halving": lambda: DenStream(None, epsilon=0.5, rules="halving", t_max=3),
    "cosine": lambda: DenStream(metric="cosine", max_micro_clusters=32),
    "haversine": lambda: DenStream(metric="haversine", max_micro_clusters=32),
    "kmeans": lambda: OnlineKMeans(3),
    "kmeans-first": lambda: OnlineKMeans(3, init="first", scale="minmax"),
    "kmeans-fading": lambda: OnlineKMeans(4, 20, fade=True, features=["a", "b"]),
}
N = 700
POINTS = with_noise(*blobs(N), 0.05)[0] * (0.2, 4)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, N)
TIMES = np.arange(N) + np.random.default_rng(1).normal(0, 9, N) + 1e4 * (np.arange(N) > 500)

every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def quick(examples):
    return settings(max_examples=examples, deadline=None, derandomize=True, database=None)


@every_model
@quick(6)
@given(cuts=st.lists(st.integers(0, N) | st.integers(0, 40), max_size=6), timed=st.booleans())
def test_any_batching_and_any_restart_give_the_same_bytes(make, cuts, timed):
    whole = make().partial_fit(POINTS, None, WEIGHTS, TIMES if timed else None)
    model = make()
    for piece in np.split(np.arange(N), sorted(cuts)):
        model.learn(POINTS[piece], WEIGHTS[piece], TIMES[piece] if timed else None)
        model.assign(POINTS[:3]), model.clusters()
        model = type(model).from_bytes(model.to_bytes())
    assert model.to_bytes() == whole.to_bytes()


@every_model
def test_labels_are_not_taken_for_weights(make):
    labelled = make().partial_fit(POINTS[:50], np.arange(50) % 3)
    assert labelled.to_bytes() == make().partial_fit(POINTS[:50]).to_bytes()


@every_model
def test_one_by_one_equals_a_batch(make):
    model = make()
    for point in POINTS:
        model.learn_one(point)
    assert model.to_bytes() == make().partial_fit(POINTS).to_bytes()
    expected = model.assign(POINTS[:20])
    assert [model.predict_one(x) for x in POINTS[:20]] == list(
        getattr(expected, "cluster", expected)
    )


def extremes(limit):
    return st.sampled_from([limit, -limit, 0, 1, 5e-324, 1e-160]) | st.floats(-limit, limit)


@every_model
@quick(12)
@given(
    points=arrays(float, (60, 2), elements=extremes(MAX_MAGNITUDE) | extremes(90)),
    weights=arrays(float, 60, elements=st.floats(5e-324, MAX_WEIGHT)),
    times=st.none() | arrays(float, 60, elements=extremes(1e308)),
)
def test_nothing_that_passes_the_checks_poisons_a_model(make, points, weights, times):
    model = make()
    for bad in bad_points(points, model.stream.metric):
        points[bad.row] = 1
    for rows in (points, POINTS[:60], points[::-1]):
        result = model.learn(rows, weights, times)
        scores = getattr(result, "outlier_score", np.zeros(1))
        assert ((scores >= 0) & (scores <= 1)).all()
    model.predict(points)
    assert all(np.isfinite([*c.center, c.weight, c.radius]).all() for c in model.clusters())
    assert type(model).from_bytes(model.to_bytes()).seen == 180


@every_model
@pytest.mark.parametrize(
    "bad", [[3], [3, 4, 5], [np.nan, 1], [1e300, 1], [10**400, 1], [True, 1], ["3", 4], [None, 1]]
)
def test_a_bad_batch_changes_nothing(make, bad):
    model = make().partial_fit([[3, 4]])
    before = model.to_bytes()
    for batch in ([bad], [[3, 4], bad]):
        with pytest.raises(ValueError, match=r"points|row|haversine"):
            model.partial_fit(batch)
    assert model.to_bytes() == before


@every_model
def test_bad_weights_and_times_are_refused(make):
    model = make().partial_fit([[3, 4]], time=5)
    for weight, time in [
        (0, 6),
        (-1, 6),
        (np.nan, 6),
        (1e13, 6),
        ([1, 1], 6),
        (1, np.inf),
        (1, None),
    ]:
        with pytest.raises(ValueError, match=r"weight|time"):
            model.partial_fit([[3, 4]], None, weight, time)
    assert model.seen == 1


@every_model
def test_an_empty_model_answers(make):
    model = make().partial_fit(np.empty((0, 2)))
    assert (model.seen, model.ready, model.clusters(), model.scaling) == (0, False, [], None)
    assert model.predict([[3, 4]]).tolist() == [-1]


@every_model
def test_no_array_is_shared_with_the_caller(make):
    points = POINTS.copy()
    model = make().partial_fit(points)
    model.predict(points)
    before = model.to_bytes()
    assert (points == POINTS).all()
    points[:] = 1
    for cluster in model.clusters():
        cluster.center[:] = 1
    assert model.to_bytes() == before
    assert pickle.loads(pickle.dumps(model)).to_bytes() == before


@pytest.mark.parametrize("kind", [DenStream, OnlineKMeans])
def test_dicts_and_frames_are_matched_by_name(kind):
    frame = pd.DataFrame(POINTS, columns=["age", "income"])
    by_frame = kind().partial_fit(frame[:100]).partial_fit(frame[100:][["income", "age"]])
    by_dict = kind()
    for i, (age, income) in enumerate(POINTS.tolist()):
        by_dict.learn_one(
            {"income": income, "age": age} if i % 2 else {"age": age, "income": income}
        )
    expected = kind(features=["age", "income"]).partial_fit(POINTS)
    for model in (by_frame, by_dict):
        assert model.features == ("age", "income")
        np.testing.assert_equal(model.clusters(), expected.clusters())
        with pytest.raises(ValueError, match="expected the features"):
            model.learn_one({"age": 1, "wage": 2})


def test_bad_points_name_their_row_and_column():
    rows = [[0, 0], [91, 0], [0, np.inf], [0, -181]]
    assert [(p.row, p.column) for p in bad_points(rows, "haversine")] == [(1, 0), (2, 1), (3, 1)]
    with pytest.raises(BadPoint, match="row 0 is a zero vector"):
        stream_algos.check_points(rows, "cosine")


@pytest.mark.parametrize(
    ("kind", "params"), [(DenStream, DenStreamParams), (OnlineKMeans, KMeansParams)]
)
def test_settings_are_described_bounded_and_storable(kind, params):
    assert params(**params().model_dump()) == params()
    for name, schema in params.model_json_schema()["properties"].items():
        assert schema["description"]
        bounds = schema.get("anyOf", [schema])[0]
        if bounds["type"] in ("number", "integer"):
            for value in (bounds["maximum"] * 2, 0, float("nan")):
                with pytest.raises(ValueError, match=name):
                    kind(**{name: value})


def check_that_nothing_compiles():
    def signatures():
        modules = [m for name, m in sys.modules.items() if name.startswith("stream_algos.")]
        kernels = {k for m in modules for k in vars(m).values() if isinstance(k, Dispatcher)}
        return {
            k: len(k.signatures) for k in kernels if not k.targetoptions.get("no_cpython_wrapper")
        }

    stream_algos.warm_up()
    before = signatures()
    frozen = POINTS.copy()
    frozen.flags.writeable = False
    for make in MODELS.values():
        model = make()
        for rows in (frozen, POINTS[::3], POINTS.astype("f4"), np.asfortranarray(POINTS), [[1, 2]]):
            model.learn(rows, np.ones(len(rows), int), np.broadcast_to(1.0, len(rows)))
            model = type(model).from_bytes(model.to_bytes())
            model.set_half_life(77)
            model.predict(rows), model.assign(rows)
    for width in (5, 70, 130):
        rows = blobs(1200, 20 * np.eye(width)[:3])[0]
        DenStream(100, max_micro_clusters=200).learn(rows), OnlineKMeans().learn(rows)
    assert signatures() == before
    assert max(before.values()) == 1


def test_nothing_compiles_after_warm_up():
    code = "import tests.stream_algos.test_promises as own; own.check_that_nothing_compiles()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("module", ["denstream.model", "kmeans.model"])
def test_the_examples_in_docstrings_run(module):
    result = doctest.testmod(sys.modules[f"stream_algos.{module}"])
    assert result.attempted > 0
    assert result.failed == 0
