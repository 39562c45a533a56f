import doctest
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from pydantic import Field
from river import preprocessing
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import shoal
import stream_algos
from shoal.models import denstream, kmeans
from shoal.models.parameters import takes

X, Y = make_blobs(900, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
DICTS = [{"a": a, "b": b} for a, b in X.tolist()]

EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "It shuffles the rows and gives some a weight "
    "of zero. An online model depends on the order of its rows, and a weight must be positive.",
    "check_array_api_input": "The models take NumPy arrays, and this check only ever skips.",
}


@pytest.fixture(params=["denstream", "kmeans"])
def model(request):
    return shoal.DenStream() if request.param == "denstream" else shoal.OnlineKMeans(3)


def centers(model):
    return np.array([cluster.center for cluster in model.clusters()])


CHECKED = [
    shoal.DenStream(),
    shoal.DenStream(n_clusters=3),
    shoal.DenStream(max_radius=1.0),
    shoal.OnlineKMeans(3),
]


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(instance, check, id=f"{instance}-{check.func.__name__}")
        for estimator in CHECKED
        for instance, check in estimator_checks_generator(estimator)
        if check.func.__name__ not in EXCEPTIONS
    ],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("module", [denstream, kmeans])
def test_the_docstrings_examples(module):
    assert doctest.testmod(module) == (0, 1)


def test_fit_starts_afresh_and_ignores_y(model):
    model.fit(X[:, :1] + 100)
    assert adjusted_rand_score(model.fit(X, Y).labels_, Y) > 0.98
    assert (model.seen, model.n_features_in_) == (900, 2)
    assert sum(cluster.weight for cluster in model.clusters()) == pytest.approx(900, rel=0.02)
    assert model.labels_.tolist() == model.predict(X).tolist() == model.fit_predict(X).tolist()


def test_batches_single_points_and_the_online_model_agree(model):
    inner = getattr(stream_algos, type(model).__name__)(**({"k": 3} if hasattr(model, "k") else {}))
    inner.partial_fit(X, sample_weight=Y + 1).refresh()
    single = clone(model)
    for row, weight in zip(X, Y + 1, strict=True):
        single.learn_one(row, weight)
    for rows in np.array_split(np.arange(900), 7):
        model.partial_fit(X[rows], sample_weight=Y[rows] + 1)
    assert len(model.labels_) == len(rows)
    for other in (single, inner):
        assert sorted(centers(model).tolist()) == sorted(centers(other).tolist())


def test_in_a_pipeline_and_a_grid_search(model):
    assert adjusted_rand_score(make_pipeline(StandardScaler(), model).fit_predict(X), Y) > 0.98
    grid = {"half_life": np.array([1, 100_000])}
    search = GridSearchCV(shoal.DenStream(), grid, scoring="adjusted_rand_score", cv=2).fit(X, Y)
    assert search.best_params_ == {"half_life": 100_000}
    search = GridSearchCV(shoal.OnlineKMeans(), {"k": np.arange(1, 6)}, cv=2).fit(X)
    assert search.best_params_ == {"k": 3}


def test_the_score_is_a_simplified_silhouette():
    model = shoal.OnlineKMeans(2).fit([[0], [10]])
    assert model.score([[2], [9]]) == pytest.approx(((8 - 2) / 8 + (9 - 1) / 9) / 2)


def test_at_the_end_of_a_river_pipeline(model):
    pipeline = preprocessing.StandardScaler() | model
    assert pipeline.predict_one(DICTS[0]) == -1
    for x in DICTS * 2:
        pipeline.learn_one(x)
    assert adjusted_rand_score([pipeline.predict_one(x) for x in DICTS], Y) > 0.95
    twin = pipeline.clone()[-1]
    assert (twin.seen, twin.get_params()) == (0, model.get_params())
    assert type(model).__name__ in repr(pipeline)


@pytest.mark.parametrize("copy", [pickle.loads, None])
def test_a_copy_goes_on_as_the_original_does(model, customers, copy):
    model.set_params(half_life="2h").fit(customers[:300])
    twin = copy(pickle.dumps(model)) if copy else type(model).from_bytes(model.to_bytes())
    assert twin.get_params() == model.get_params()
    assert (
        twin.partial_fit(customers[300:]).to_bytes()
        == model.partial_fit(customers[300:]).to_bytes()
    )


def test_a_parameter_is_declared_once():
    class Params(stream_algos.KMeansParams):
        extra: int | None = Field(None, description="One more.")

    @takes(Params)
    class Model(shoal.OnlineKMeans):
        pass

    assert clone(Model(extra=4)).get_params()["extra"] == 4
    assert "One more." in Model.__doc__
    assert {*stream_algos.DenStreamParams.model_fields} < {
        *inspect.signature(shoal.DenStream).parameters
    }
    with pytest.raises(TypeError, match="epsilonn"):
        shoal.DenStream(epsilonn=1)


def test_reconfigure_keeps_what_was_learnt():
    model = shoal.OnlineKMeans(2).fit(X).reconfigure(k=3, half_life=500)
    assert adjusted_rand_score(model.predict(X), Y) == 1
    assert (model.seen, model.k, model.model_.stream.half_life) == (900, 3, 500)
    with pytest.raises(ValueError, match="metric cannot change"):
        model.reconfigure(metric="cosine")
    assert model.metric == "auto"


@pytest.mark.parametrize(
    ("half_life", "time"),
    [
        (60, [0, 60]),
        ("1m", [1e9, 1e9 + 60]),
        ("1m", ["2024-03-01T08:00Z", "2024-03-01T09:01+01:00"]),
        ("1m", pd.concat([pd.Series(["2024-03-01T08:00Z"]), pd.Series(["2024-03-01T08:01Z"])])),
        ("1h", np.array(["2024-03-01T08", "2024-03-01T09"], "datetime64[ns]")),
        ("1d", pd.Series(pd.date_range("2024-03-01", periods=2, tz="UTC"))),
        ("1d", pd.date_range("2024-03-01", periods=2).to_pydatetime().tolist()),
    ],
)
def test_a_point_weighs_half_after_a_half_life(half_life, time):
    model = shoal.OnlineKMeans(1, fade=True, half_life=half_life).fit([[0], [3]], time=time)
    single = clone(model)
    for x, moment in zip([0, 3], time, strict=True):
        single.learn_one({"v": x}, time=moment)
    for found in (model, single):
        assert (found.clusters()[0].weight, *found.cluster_centers_[0]) == pytest.approx((1.5, 2))


def test_skipped_rows_keep_their_place(model):
    holed = X.copy()
    holed[5, 0] = np.nan
    labels = model.set_params(missing="skip").fit_predict(holed, sample_weight=np.ones(900))
    assert (labels[5], model.seen) == (-1, 899)
    assert labels.tolist() == model.predict(holed).tolist()
    assert adjusted_rand_score(labels, Y) > 0.98


@pytest.mark.parametrize(
    ("params", "rows", "time", "cause"),
    [
        ({"half_life": "soon"}, X, None, 'half_life: .* such as "15m"'),
        ({"mu": 0}, X, None, "mu: "),
        ({"t_max": "1h"}, X, None, "half-life's unit"),
        ({"half_life": "1h", "t_max": "soon"}, X, None, "t_max"),
        ({}, X[:1], ["2024-03-01"], 'like "1h"'),
        ({"half_life": "1h"}, X[:1], ["soon"], "'soon', which is not a time"),
        (
            {"missing": "error"},
            [*DICTS, {"a": 1}],
            None,
            "Row 900: field 'b' is missing.*the model",
        ),
        ({}, pd.DataFrame({"town": ["York"]}), None, "No column holds numbers"),
        ({}, pd.DataFrame({"a": []}), None, "no points"),
    ],
)
def test_bad_input_names_its_cause(small_parts, params, rows, time, cause):
    model = shoal.DenStream(**params)
    with pytest.raises(ValueError, match=cause) as raised:
        model.fit(rows, time=time)
    assert isinstance(raised.value, shoal.ShoalError)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_times_once_given_are_always_needed():
    model = shoal.DenStream(half_life="1h").fit(X, time="2024-03-01")
    with pytest.raises(ValueError, match="all need it"):
        model.partial_fit(X)


def test_all_that_was_fitted_is_the_past_even_if_it_came_last():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 2)) + np.repeat([0, 0, 40], 300)[:, None]
    assert shoal.DenStream().partial_fit(rows).score_one([40, 40]) > 0.9
    assert shoal.DenStream().fit(rows).score_one([40, 40]) < 0.9


def test_coarser_and_finer_clusters():
    assert [len(shoal.DenStream(n_clusters=k).fit(X).clusters()) for k in (1, 2, 6)] == [1, 2, 6]
    small = shoal.DenStream(max_radius=1).fit(X).clusters()
    assert len(small) > 3
    assert max(cluster.radius for cluster in small) <= 1
    model = shoal.DenStream(n_clusters=2).fit(X).reconfigure(n_clusters=None)
    assert adjusted_rand_score(model.predict(X), Y) > 0.98


def test_the_tree_marks_the_clusters():
    model = shoal.DenStream()
    assert model.tree() == []
    marked = {b.cluster: b.weight for b in model.fit(X).tree() if b.cluster is not None}
    assert marked == pytest.approx({c.id: c.weight for c in model.clusters()})
    assert len(marked) == 3
