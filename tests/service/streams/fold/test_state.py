"""A stream's state depends on its log alone: not on batching, nor on where a snapshot was taken."""

from itertools import pairwise

import numpy as np
import pytest

from service.settings import StreamSettings
from service.streams.fold.state import StreamState
from service.streams.fold.stored import decode_snapshot, encode_snapshot
from service.streams.log import entries
from service.streams.log.entries import Change, Mark, Points, Rename
from service.streams.write.admission import Submission, admit
from shoal.points.json_rows import table_of
from stream_algos.serialization import unpack

SEEDS = range(24)
COUNT = 400


def scenario(seed):
    """Settings, and rows that drift, with weights, late times and missing values."""
    rng = np.random.default_rng(seed)
    metric = ["euclidean", "cosine", "haversine"][seed % 3]
    denstream = [
        {"max_micro_clusters": 20},
        {},
        {"epsilon": {"haversine": 50_000, "cosine": 0.02}.get(metric, 0.5), "link": "radii"},
        {"epsilon": 0.5, "rules": "halving"},
    ]
    settings = StreamSettings(
        features=["lat", "lon"],
        columns={"weight": "n"},
        metric=metric,
        scale=rng.choice(["auto", "standard", "minmax"]) if metric == "euclidean" else "auto",
        missing="mean",
        half_life=[40, "30s", "10m", None][rng.integers(4)],
        denstream=denstream[seed % 4],
        kmeans={"k": 3, "fade": bool(seed % 2)},
        retention={"points": 150},
    )
    places = np.arange(COUNT) // 80 + rng.integers(0, 3, COUNT)
    points = np.c_[5 + 8 * (places % 4), 5 + 30 * (places % 5)] + rng.normal(0, 0.3, (COUNT, 2))
    times = 1e9 + np.cumsum(rng.exponential(1, COUNT) ** 3) - rng.uniform(0, 5, COUNT)
    rows = [
        {"lat": lat, "lon": lon, "time": time, "n": rng.uniform(0.2, 3)}
        for (lat, lon), time in zip(points.tolist(), times.tolist(), strict=True)
    ]
    for row in rng.choice(rows[1:], 20, replace=False):
        row[rng.choice(["lat", "lon"])] = None
    return settings, rows, rng


def log_of(settings, rows, cuts, marks, labels=False, name="b"):
    """Write a log as a server does. Returns it, and the state of the server that wrote it."""
    state, log = StreamState(settings), []
    bounds = sorted({0, 200, 250, 300, 350, *cuts, len(rows)})
    for start, end in pairwise(bounds):
        admission = admit(state, [Submission(table_of(rows[start:end]))])
        assert not admission.refused
        new = admission.entries + [Mark()] * (end in marks)
        if end == 200:
            new += [
                Change({"half_life": "50s" if settings.by_time else 70}),
                Rename("kmeans", 1, "a"),
            ]
        if end == 250:
            new += [Change({"kmeans": {"k": 5}, "denstream": {"max_micro_clusters": 12}})]
        if end == 350:
            new += [Change({"kmeans": {"k": 2}, "denstream": {"max_micro_clusters": 50}})]
        if end == 300:
            new += [Change({"retention": {"points": 9}}), Rename("denstream", 2, name)]
        log += map(entries.encode, new)
        state.fold(new, [len(data) for data in log[-len(new) :]], labels)
    return log, state


def replay(state, log):
    state.fold([entries.decode(data) for data in log], [len(data) for data in log])
    return state


def content(data):
    """Every bit of a snapshot, whatever the order of its parts."""
    meta, arrays = unpack(data)
    read = dict.fromkeys(("preprocessor", "models.denstream", "models.kmeans"), content)
    return meta, {name: read.get(name, bytes)(array.tobytes()) for name, array in arrays.items()}


def some_cuts(rng, count):
    return set(rng.integers(1, COUNT, count).tolist())


@pytest.mark.parametrize("seed", SEEDS)
def test_snapshot_and_replay_equal_the_uninterrupted_run_for_any_cut(seed):
    settings, rows, rng = scenario(seed)
    cuts = some_cuts(rng, 12)
    log, writer = log_of(settings, rows, cuts, set(sorted(cuts)[::2]), labels=True)
    assert sum(isinstance(entries.decode(data), Points) for data in log) > 10
    expected, follower = content(encode_snapshot(writer)), StreamState(settings)
    for cut in range(len(log) + 1):
        recovered = decode_snapshot(encode_snapshot(follower))
        assert content(encode_snapshot(replay(recovered, log[cut:]))) == expected, cut
        replay(follower, log[cut : cut + 1])


@pytest.mark.parametrize("seed", SEEDS)
def test_micro_clusters_depend_on_neither_batching_nor_marks(seed):
    settings, rows, rng = scenario(seed)
    found = []
    for cuts in (set(), some_cuts(rng, 5), some_cuts(rng, 150)):
        # A name makes a cluster normal, and which one has the id does depend on the marks.
        _, state = log_of(settings, rows, cuts, marks=set(sorted(cuts)[::9]), name=None)
        micro = state.models.main.micro_clusters()._replace(cluster=[])
        centres = [cluster.center for cluster in state.models["kmeans"].clusters()]
        arrays = (
            *micro,
            centres,
            state.models.preprocessor.dump()[1]["last_filled"],
            state.observers.outliers.current.view(np.uint8),
        )
        found.append([np.asarray(array).tolist() for array in arrays])
    assert found[0][0]
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_ids_and_events_depend_only_on_the_marks(seed):
    settings, rows, rng = scenario(seed)
    marks = some_cuts(rng, 4)
    one, other = (log_of(settings, rows, marks | some_cuts(rng, n), marks)[1] for n in (0, 60))
    assert (one.facts.events, one.facts.names) == (other.facts.events, other.facts.names)
    assert content(one.models.main.to_bytes()) == content(other.models.main.to_bytes())


def test_a_name_lasts_as_long_as_its_id_is_known_whatever_the_batching(monkeypatch):
    monkeypatch.setattr("stream_algos.denstream.places.REMEMBERED", 2)

    def visit(places, size):
        """Stay at each place in turn, having named the first."""
        state, rng = StreamState(StreamSettings(half_life=50)), np.random.default_rng(0)
        points = np.repeat(places, 1000)[:, None] * [100, 0] + rng.normal(
            size=(1000 * len(places), 2)
        )
        for start, end in pairwise([0, *range(1000, len(points), size), len(points)]):
            new = admit(state, [Submission(table_of(points[start:end].tolist()))]).entries
            state.fold(new, [1] * len(new))
            if not start:
                (first,) = state.models.main.clusters()
                state.fold([Rename("denstream", first.id, "home")], [1])
        names = state.facts.names["denstream"]
        events = [(e.seq, e.type, e.cluster, e.name) for e in state.facts.events]
        return [names.get(c.id) for c in state.models.main.clusters()], names, events

    for places, name in (([0, 1, 0], "home"), ([0, 1, 2, 3, 4, 0], None)):
        whole = visit(places, 10_000)
        assert whole == visit(places, 37)
        assert (whole[0], list(whole[1].values())) == ([name], [name] if name else [])
