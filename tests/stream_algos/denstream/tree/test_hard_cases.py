"""Kinds of input with plain answers that a density method easily gets wrong."""

import numpy as np
import pytest

from stream_algos import DenStream
from tests.stream_algos.streams import agreement, blobs, topics, with_noise

UNSCORED = -2


def rounded(rng, step):
    truth = rng.integers(3, size=4000)
    centers = np.array([[30, 2e4], [50, 8e4], [72, 4e4]])
    rows = centers[truth] + rng.normal(size=(4000, 2)) * [3, 4e3]
    rows[:, 0] = step * np.round(rows[:, 0] / step)
    return rows, truth, {"features": ["age", "income"]}


def whole_numbers(rng):
    return rounded(rng, 1)


def steps_of_two_and_a_half(rng):
    return rounded(rng, 2.5)


def a_small_count_that_says_nothing(rng):
    rows, truth, _ = rounded(rng, 1)
    children = rng.poisson(1.0, len(rows)).clip(0, 3)
    return np.c_[rows, children], truth, {"features": ["age", "income", "children"]}


def ratings_from_one_to_five(rng):
    truth = rng.integers(3, size=300)
    stars = rng.normal(2 + truth, 0.8).round().clip(1, 5)
    return np.c_[rng.normal(200 + 400 * truth, 50), stars], truth, {"features": ["price", "stars"]}


def three_set_speeds(rng):
    truth = rng.integers(3, size=900)
    return np.c_[1000 * (1 + truth), rng.normal(size=900)], truth, {"features": ["rpm", "noise"]}


def a_value_that_recurs_inside_a_cluster(rng):
    truth = rng.integers(2, size=20_000)
    rows, idle = rng.normal(size=(20_000, 3)) + 9 * truth[:, None], rng.random(20_000) < 0.1
    rows[idle], truth[idle] = 0, 0
    return rows, truth, {}


def texts_that_recur(rng):
    rows, truth = topics(rng, 600, 5, 96)
    again = np.r_[np.arange(600), np.repeat(np.arange(10), 80)]
    return rows[again], truth[again], {"metric": "cosine"}


def texts_sent_again_with_small_changes(rng):
    rows, truth = topics(rng, 150, 3, 96, spread=1.2)
    again = np.repeat(np.arange(150), rng.integers(1, 8, 150))
    return rows[again] + rng.normal(0, 0.03, (len(again), 96)), truth[again], {"metric": "cosine"}


def many_topics(rng):
    return *topics(rng, 3200, 160, 96), {"metric": "cosine"}


def sentinel_readings(rng):
    truth, broken = rng.integers(3, size=1200), rng.random(1200) < 0.04
    rows = [60, 3, 900] + rng.normal(size=(1200, 3)) * [2, 0.1, 40]
    rows[:, 0] += 18 * truth
    rows[broken, 0], truth[broken] = 9999, UNSCORED
    return rows, truth, {"features": ["temperature", "current", "speed"]}


def skewed_money(rng):
    truth = rng.choice(3, 3000, p=[0.75, 0.2, 0.05])
    rows = np.array([[20, 1.5], [300, 9], [6000, 60]])[truth] * rng.lognormal(0, 0.4, (3000, 2))
    return rows, truth, {"features": ["spend", "visits"]}


def small_neighbours(rng):
    truth = np.arange(315) % 9
    return 6 * np.c_[truth % 3, truth // 3] + rng.normal(size=(315, 2)), truth, {}


def lumpy_shapes_far_apart(rng):
    walks = rng.normal(0, 0.04, (4, 2000, 2)).cumsum(axis=1)
    walks += 20 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None]
    return walks.reshape(-1, 2), np.repeat(np.arange(4), 2000), {}


def close_pairs_far_apart(rng):
    truth = rng.integers(4, size=1600)
    return (
        np.array([[0, 0], [6, 0], [90, 0], [90, 6]])[truth] + rng.normal(size=(1600, 2)),
        truth,
        {},
    )


@pytest.mark.parametrize(
    "case",
    [
        whole_numbers,
        steps_of_two_and_a_half,
        a_small_count_that_says_nothing,
        ratings_from_one_to_five,
        three_set_speeds,
        a_value_that_recurs_inside_a_cluster,
        texts_that_recur,
        texts_sent_again_with_small_changes,
        many_topics,
        sentinel_readings,
        skewed_money,
        small_neighbours,
        lumpy_shapes_far_apart,
        close_pairs_far_apart,
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_the_plain_answer_is_found(case, seed):
    rng = np.random.default_rng(seed)
    rows, truth, told = case(rng)
    order = rng.permutation(len(rows))
    found, truth = DenStream(**told).learn(rows[order], refresh=True).cluster, truth[order]
    assert agreement(truth[truth != UNSCORED], found[truth != UNSCORED]) >= 0.9


def test_the_best_customers_are_not_noise():
    rows, truth, told = skewed_money(np.random.default_rng(3))
    assert np.mean(DenStream(**told).learn(rows, refresh=True).cluster[truth == 2] < 0) < 0.05


@pytest.mark.parametrize("along", [0, 1])
def test_blobs_that_move_their_width_in_a_half_life_stay_apart(along):
    rng = np.random.default_rng(0)
    truth, rows = rng.integers(3, size=6000), rng.normal(size=(6000, 2))
    rows[:, 0] += 10 * truth
    rows[:, along] += 4 * np.arange(6000) / 400
    model = DenStream(400).partial_fit(rows)
    assert agreement(truth[-200:], model.predict(rows[-200:])) > 0.9
    assert len(model.clusters()) == 3


@pytest.mark.parametrize("d", [16, 128])
def test_clusters_that_are_one_micro_cluster_each_stay_apart(d):
    centers = np.random.default_rng(1).random((10, d))
    points, truth = with_noise(*blobs(12_000, centers, sigma=0.02), 0.05)
    model = DenStream(3000, epsilon=0.03 * d**0.5, beta=0.5).partial_fit(points)
    assert agreement(truth, model.predict(points)) > 0.97
