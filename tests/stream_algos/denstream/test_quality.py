"""Default settings find the right clusters, and score outliers."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics import roc_auc_score

from stream_algos import OUTLIER_THRESHOLD, DenStream
from tests.stream_algos.streams import agreement, blobs, rings, with_noise


def spirals(n):
    turn, truth = np.tile(np.linspace(2, 9, n // 3), 3), np.repeat([0, 1, 2], n // 3)
    angle, order = turn + truth * 2 * np.pi / 3, np.random.default_rng(0).permutation(len(turn))
    return (turn[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]))[order], truth[order]


def scattered(n, d, k, noise):
    centers = np.random.default_rng(1).random((k, d))
    return with_noise(*blobs(n, centers, sigma=0.02), noise)


def sorted_by_label(points, truth):
    order = np.argsort(truth, kind="stable")
    return points[order], truth[order]


def changed(change, n=3000):
    points, truth = blobs(n)
    return change(points), truth


def first_far_away(points):
    points[0] = 1e9
    return points


SETS = {
    "touching blobs": (0.9, blobs(4000, [(5 * x, 5 * y) for x in range(5) for y in range(4)])),
    "few points": (0.95, blobs(90)),
    "one feature": (0.95, blobs(3000, [[0], [8], [16]])),
    "rings": (0.97, rings(4000)),
    "small moons": (0.97, make_moons(300, noise=0.05, random_state=0)),
    "spirals": (0.97, spirals(330)),
    "digits": (0.6, load_digits(return_X_y=True)),
    "noise, d=16": (0.97, scattered(10_000, 16, 20, 0.05)),
    "noise, d=128": (0.97, scattered(5000, 128, 20, 0.05)),
    "a flood of noise, d=16": (0.85, scattered(6000, 16, 8, 0.4)),
    "a flood of noise": (0.75, with_noise(*blobs(12_000, [(0, 0), (30, 0), (9, 30)]), 0.6)),
    "sorted": (0.97, sorted_by_label(*blobs(9000, [(9 * x, 9 * (x % 3)) for x in range(9)]))),
    "whole numbers": (0.97, changed(np.round)),
    "each point ten times": (0.95, [np.repeat(x, 10, axis=0) for x in blobs(400)]),
    "three distinct points": (1, blobs(3000, sigma=0)),
    "a constant feature": (0.98, changed(lambda x: np.insert(x, 1, 7, axis=1))),
    "a point at 1e9": (0.98, changed(first_far_away)),
}


@pytest.mark.parametrize("name", SETS)
def test_clusters_are_found_untuned(name):
    least, (points, truth) = SETS[name]
    assert agreement(truth, DenStream().partial_fit(points).predict(points)) >= least


@pytest.mark.parametrize("name", ["touching blobs", "rings", "small moons", "spirals"])
def test_frequent_refreshes_do_no_harm(name):
    least, (points, truth) = SETS[name]
    model = DenStream()
    for piece in np.array_split(points, 100):
        model.learn(piece, refresh=True)
    assert agreement(truth, model.predict(points)) >= least


@pytest.mark.parametrize("seed", range(10))
def test_small_moons_survive_frequent_refreshes(seed):
    model, (points, truth) = DenStream(), make_moons(300, noise=0.05, random_state=seed)
    for piece in np.array_split(points, 100):
        model.learn(piece, refresh=True)
    assert agreement(truth, model.predict(points)) >= 0.97


@pytest.mark.parametrize(
    ("kind", "n", "d"), [("normal", 10_000, 1), ("random", 3000, 1), ("normal", 3000, 128)]
)
def test_chance_holes_on_a_line_and_hubs_in_many_dimensions_split_nothing(kind, n, d):
    for seed in range(6):
        points = getattr(np.random.default_rng(seed), kind)(size=(n, d))
        assert len(set(DenStream().partial_fit(points).predict(points)) - {-1}) == 1


@pytest.mark.parametrize("d", [1, 2, 3, 8, 32])
@pytest.mark.parametrize("n", [200, 2000, 10_000])
def test_no_structure_gives_one_cluster(n, d):
    rng = np.random.default_rng(n + d)
    for points in (rng.normal(size=(n, d)), rng.random((n, d))):
        model = DenStream()
        assert np.mean(model.learn(points, refresh=True).cluster >= 0) > 0.95
        assert len(model.clusters()) == 1, [cluster.weight for cluster in model.clusters()]


@pytest.mark.parametrize("factor", [1e3, 1e-3])
@pytest.mark.parametrize("half_life", [500, 100_000])
def test_a_thousandfold_change_of_scale_is_followed(factor, half_life):
    points, truth = blobs(10_000, [(8, 8), (20, 8), (8, 20)])
    points[5000:] *= factor
    model = DenStream(half_life).partial_fit(points)
    assert agreement(truth[-500:], model.predict(points[-500:])) > 0.95


def test_a_batch_that_outlasts_its_half_life_is_labelled_piece_by_piece():
    points, truth = blobs(6000)
    points[:, 0] += 100 * (np.arange(6000) // 2000)
    truth += 3 * (np.arange(6000) // 2000)
    for time in (None, np.arange(6000.0) + 1e6 * (truth // 3)):
        assert agreement(truth, DenStream(200).learn(points, time=time).cluster) > 0.95


@pytest.mark.parametrize("d", [2, 16, 128])
def test_planted_noise_scores_high(d):
    points, truth = scattered(6000, d, 5, 0.02)
    assert roc_auc_score(truth < 0, DenStream().learn(points).outlier_score) > 0.95


@pytest.mark.parametrize("d", [1, 2, 16, 128])
def test_the_threshold_flags_under_one_percent_of_a_clean_stream(d):
    points, truth = blobs(5000, 20 * np.random.default_rng(0).normal(size=(4, d)))
    points[truth == 0] *= 3
    scores = DenStream().learn(points).outlier_score
    assert np.mean(scores > OUTLIER_THRESHOLD) < 0.01
    assert (scores[:32] == 0).all()


def test_gross_outliers_keep_their_order():
    model = DenStream().partial_fit(blobs(5000, [(0, 0)])[0])
    scores = model.assign([(x, 0) for x in (0, 2.5, 10, 50, 1e4, 1e9)]).outlier_score
    assert (np.diff(scores) > 0).all()
    assert scores[1] < OUTLIER_THRESHOLD < scores[2] < scores[-1] < 1
