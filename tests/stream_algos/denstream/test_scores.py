"""Outlier scores are measured against the established past."""

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

from stream_algos import OUTLIER_THRESHOLD, DenStream
from stream_algos.denstream.trace import Trace
from tests.stream_algos.streams import blobs

UNITS = np.array([0.01, 1, 300, 5])


def readings(n, memory=0.0, seed=0):
    """Four sensors of unit variance, whose noise is autocorrelated if it has a memory."""
    noise = np.random.default_rng(seed).normal(size=(n, 4))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)


def findings(rows, *settings, **more):
    model = DenStream(*settings, **more)
    model.trace = Trace()
    model.learn(rows)
    return model.trace.findings[0]


def sensed(rows, *settings):
    return findings(50 + UNITS * rows, *settings, features=list("abcd"))


def flagged(found):
    return np.mean(found["score"] > OUTLIER_THRESHOLD)


@pytest.mark.parametrize("memory", [0, 0.8])
@pytest.mark.parametrize("healthy", [600, 5000])
def test_a_lasting_fault_stays_odd_and_names_its_feature(healthy, memory):
    rows = readings(healthy + 600, memory)
    rows[healthy : healthy + 300, 1] -= 20
    before, fault, after = np.split(sensed(rows), [healthy, healthy + 300])
    assert flagged(fault) > 0.95
    assert max(flagged(before), flagged(after)) < 0.02
    assert set(fault["run"][fault["incident"] == 1]) == {healthy}
    assert (fault["feature"][:, 0] == 1).mean() > 0.99
    assert np.median(fault["value"][:, 0]) == pytest.approx(30, abs=0.5)
    assert np.median(fault["expected"][:, 0]) == pytest.approx(50, abs=3)
    assert not after["incident"][60:].any()


def test_a_small_step_stands_out_because_it_lasts():
    def auc(fault):
        rows = readings(len(fault)) + np.outer(fault, [0, 0, 3, 0])
        return roc_auc_score(fault[400:], sensed(rows)["score"][400:])

    seq = np.arange(3300)
    assert auc(seq >= 3000) > max(0.9, auc(seq % 40 == 0) + 0.03)


def test_a_wandering_sensor_hides_no_fault_in_another():
    runs = np.array([readings(2300, seed=seed) for seed in range(8)])
    runs[:, :, 0] = np.cumsum(runs[:, :, 0], axis=1)
    runs[:, 2000:, 3] += 8
    healthy, fault = np.hsplit(np.array([sensed(rows) for rows in runs]), [2000])
    assert flagged(healthy) < 0.015
    assert flagged(fault) > 0.9


def test_modes_far_apart_hide_no_fault_within_one():
    rows = readings(3300)
    rows[:, :2] += 1000 * np.random.default_rng(1).integers(3, size=(3300, 1))
    rows[3000:, 0] += 10
    assert flagged(sensed(rows)[3000:]) > 0.9


def test_a_wild_value_in_the_past_hides_no_fault_and_is_still_odd():
    rows = readings(3200)
    rows[[500, 2900], 1] = 1e12
    rows[3000:, 1] += 10
    assert flagged(sensed(rows)[[2900, *range(3000, 3200)]]) > 0.95


@pytest.mark.parametrize("half_life", [500, 100_000])
@pytest.mark.parametrize("drift", [0, 10, 100])
def test_a_slow_drift_stays_quiet(drift, half_life):
    found = sensed(readings(8000) + np.linspace(0, drift, 8000)[:, None] * [1, 0, -1, 0], half_life)
    assert flagged(found) < 0.01
    assert not found["incident"].any()


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("start", [4000, 4100, 4200])
def test_a_new_group_is_odd_for_half_a_half_life_and_normal_after_one(start, timed):
    points, _ = blobs(6000)
    new = np.arange(start, 6000, 3)
    points[new] = blobs(len(new), [(90, 90)])[0]
    model = DenStream(60_000 if timed else 1000)
    odd = model.learn(points, time=60.0 * np.arange(6000) if timed else None)[1] > OUTLIER_THRESHOLD
    assert odd[new[new < start + 500]].all()
    assert odd[new[new >= start + 1000]].mean() < 0.02


def test_an_accepted_cluster_is_normal_at_once_and_stays_so():
    model = DenStream().partial_fit(blobs(3000)[0])
    model.partial_fit(blobs(200, [(90, 90), (-90, 90)])[0])
    model.accept(model.predict([(90, 90)])[0])
    assert model.score_one((90, 90)) < OUTLIER_THRESHOLD < model.score_one((-90, 90))
    scores = model.learn(blobs(4000, [(90, 90)], seed=1)[0]).outlier_score
    assert np.mean(scores > OUTLIER_THRESHOLD) < 0.01


def test_unrelated_embeddings_pass_the_threshold_among_repeats_and_loose_topics():
    rng = np.random.default_rng(0)
    noise = rng.choice([0, 0.3, 1.0], (2000, 1)) * rng.normal(size=(2000, 128))
    rows = rng.normal(size=(10, 128))[rng.integers(10, size=2000)] + noise
    rows[1950:] = rng.normal(size=(50, 128))
    known, new = np.split(findings(rows, metric="cosine"), [1950])
    assert flagged(known) < 0.01
    assert flagged(new) > 0.9


def bursts_of_new_lines(seed):
    """Forty templates in turn, as in a log, and where each begins."""
    rng = np.random.default_rng(seed)
    templates = np.repeat(rng.normal(size=(40, 128)) + rng.normal(size=128), 50, axis=0)
    return templates + rng.normal(0, 0.3, templates.shape), np.arange(2000) % 50 == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_first_of_its_kind_is_odd_where_most_points_are_new_to_the_past(seed):
    rows, first = bursts_of_new_lines(seed)
    found = findings(rows, metric="cosine")
    assert flagged(found[100:][first[100:]]) > 0.9
    assert flagged(found[~first]) < 0.02


def test_a_novel_point_gets_the_same_score_however_it_is_asked_for():
    rows, _ = bursts_of_new_lines(0)
    model = DenStream(metric="cosine").partial_fit(rows[:995])
    together = DenStream(metric="cosine").learn(rows).outlier_score[995:1005]
    for row, expected in zip(rows[995:1005], together, strict=True):
        assert model.score_one(row) == model.learn([row]).outlier_score[0] == expected


def test_a_sensor_that_never_moved_is_odd_when_it_does():
    rows = readings(1001)
    rows[:1000, 0] = 0.1
    found = sensed(rows)
    assert flagged(found[:1000]) < 0.01
    assert (flagged(found[1000:]), found["feature"][1000, 0]) == (1, 0)


def test_scoring_a_point_foretells_the_score_that_learning_gives_it():
    model = DenStream().partial_fit(readings(800))
    for row in readings(50, seed=1) + 2:
        assert model.score_one(row) == model.learn([row]).outlier_score[0]
