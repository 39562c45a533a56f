"""The same data gives the library what it gives the server."""

import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import shoal
from shoal import batch


def with_holes(frame):
    return frame.assign(age=frame.age.mask(frame.id % 50 == 7))


def as_places(frame):
    return pd.DataFrame({"lng": frame.income / 1e3, "fare": frame.id, "lat": frame.age})


CASES = {
    "no settings": (lambda frame: frame, {}),
    "datetimes": (lambda frame: frame, {"half_life": "1h"}),
    "an index of times": (lambda frame: frame.set_index("time"), {"half_life": "1h"}),
    "written dates": (
        lambda frame: frame.drop(columns="time").assign(
            at=frame.time.dt.strftime("%d/%m/%Y %H:%M")
        ),
        {"half_life": "2h", "columns": {"time": "at"}, "dates": "day_first"},
    ),
    "dicts": (lambda frame: frame.to_dict("records"), {"half_life": "1h"}),
    "weights": (lambda frame: frame.assign(n=frame.label + 1), {"columns": {"weight": "n"}}),
    "chosen features": (lambda frame: frame, {"features": ["Income"]}),
    "means": (with_holes, {"missing": "mean"}),
    "skipped rows": (with_holes, {"missing": "skip"}),
    "places": (as_places, {"metric": "haversine"}),
    "vectors": (
        lambda frame: frame[["id", "town"]].assign(v=list(np.eye(3)[frame.label] + 0.1)),
        {"metric": "cosine"},
    ),
    "an array": (lambda frame: frame[["age", "income"]].to_numpy(np.float32), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_same_features_labels_and_clusters(stream, customers, case):
    change, settings = CASES[case]
    rows = change(customers)
    stream.create(**settings, kmeans={"k": 3})
    sent = stream.send(rows)
    for name, model in ("denstream", shoal.DenStream()), ("kmeans", shoal.OnlineKMeans(3)):
        labels = model.set_params(**settings).fit_predict(rows)
        assert model.feature_names == stream.describe().features
        assert labels.tolist() == (sent.kmeans if name == "kmeans" else sent.cluster).tolist()
        ours = [(c.id, c.center.tolist(), c.weight, c.radius) for c in model.clusters()]
        assert ours == [(c.id, c.center, c.weight, c.radius) for c in stream.clusters(name)] != []


def test_roles_are_not_features(customers):
    model = shoal.DenStream().fit(customers)
    assert model.feature_names_in_.tolist() == ["age", "income"]
    assert adjusted_rand_score(model.labels_, customers.label) > 0.95
    assert model.predict(customers[["income", "age"]]).tolist() == model.labels_.tolist()
    assert model.predict_one(customers.iloc[0]) == model.labels_[0]


def test_a_frame_in_many_parts_gives_the_same_model(customers, request):
    whole = shoal.DenStream(half_life="1h").fit(customers).to_bytes()
    request.getfixturevalue("small_parts")
    assert shoal.DenStream(half_life="1h").fit(customers).to_bytes() == whole


@pytest.mark.parametrize(
    "arguments", [{}, {"features": ["income", "age"], "label": None}, {"scale": "none", "seed": 2}]
)
def test_the_same_batch_job(stream, customers, arguments):
    stream.send(customers)
    theirs = stream.offline("kmeans", k=3, **arguments)
    ours = shoal.cluster(customers, "kmeans", k=3, **arguments)
    assert ours.labels.tolist() == theirs.labels
    assert ours.to_dict()["used"].items() <= theirs.used.items()
    assert ours.validity.keys() == theirs.validity.keys()
    assert ours.validity["silhouette"] == theirs.validity["silhouette"]


def test_cluster_scales_a_frame_and_takes_an_array_as_it_is(customers):
    assert doctest.testmod(batch) == (0, 1)
    used = shoal.cluster(customers, "kmeans", k=3).to_dict()["used"]
    assert (used["features"], used["scale"]) == (["age", "income"], "standard")
    array = customers[["age", "income"]].to_numpy()
    assert shoal.cluster(array, "kmeans", k=3).to_dict()["used"]["scale"] == "none"
    assert len(set(shoal.cluster(customers[["town"]], "kmedoids", k=2).labels)) == 2
    for data in (customers, array):
        with pytest.raises(shoal.ShoalError, match="kk"):
            shoal.cluster(data, "kmeans", kk=3)
