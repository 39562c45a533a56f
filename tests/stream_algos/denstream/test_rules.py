"""DenStream with a given epsilon: worked examples, and a plain implementation of the paper."""

import itertools

import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from stream_algos import DenStream
from tests.stream_algos.streams import agreement, blobs, with_noise


def test_four_points_make_one_micro_cluster():
    model = DenStream(None, epsilon=2).partial_fit([(0, 0), (2, 0), (0, 2), (2, 2)])
    micro = model.micro_clusters()
    assert micro.weight == pytest.approx([4])
    assert micro.cf1[0] == pytest.approx([4, 4])
    assert micro.cf2[0] == pytest.approx([8, 8])
    assert micro.radius == pytest.approx([2**0.5])


def test_weights_fade_while_points_arrive():
    model = DenStream(10, epsilon=5).partial_fit([(0, 0)] * 1000)
    assert model.micro_clusters().weight == pytest.approx([14.93], abs=0.005)
    model.partial_fit([(1, 0)] * 100)
    assert model.micro_clusters().center[0] == pytest.approx([0.999, 0], abs=1e-4)


def test_halving_rules():
    model = DenStream(None, rules="halving", epsilon=1, t_max=2).partial_fit([[0], [0], [50]])
    micro = model.micro_clusters()
    assert micro.center.tolist() == [[0], [50]]
    assert micro.weight.tolist() == [1, 1]
    assert micro.potential.tolist() == [True, False]
    assert model.partial_fit([[0], [0]]).micro_clusters().weight.tolist() == [3, 0.25]
    assert model.partial_fit([[0]]).micro_clusters().center.tolist() == [[0]]


def test_halving_promotes_the_nearest_outlier_however_far_and_keeps_potential_ones():
    model = DenStream(None, rules="halving", epsilon=1).partial_fit([[0], [100]] + [[-500]] * 2000)
    assert model.micro_clusters().center.tolist() == [[50], [-500]]
    assert model.predict([[50], [-500]]).min() >= 0


def test_min_points_counts_micro_clusters():
    points = [[0], [0], [50], [50]]
    for min_points, count in ((1, 2), (2, 0)):
        model = DenStream(None, rules="halving", epsilon=1, min_points=min_points)
        model.learn(points, refresh=True)
        assert len(model.clusters()) == count


@pytest.mark.parametrize("order", list(itertools.permutations([0, 1.5, 3, 4.5])))
def test_touching_radii_make_one_cluster_in_every_order(order):
    model = DenStream(None, epsilon=0.8001, mu=10, beta=0.3, link="radii")
    for axis, center in enumerate(order, 1):  # each spreads along an axis of its own
        points = np.zeros((2, 5))
        points[:, 0], points[:, axis] = center, (-0.8, 0.8)
        model.learn(points, sample_weight=5, refresh=True)
    micro = model.micro_clusters()
    assert micro.weight == pytest.approx([10] * 4)
    assert micro.radius == pytest.approx([0.8] * 4)
    assert [cluster.weight for cluster in model.clusters()] == pytest.approx([40])


def by_the_paper(points, weights, times, half_life, epsilon, promotion, t_max):
    """Each micro-cluster is [w, CF1, CF2, T0, potential], and all fade at each step."""
    micro, clock = [], times[0]
    for x, weight, time in zip(points, weights, times, strict=True):
        left, clock = 2 ** (-max(time - clock, 0) / half_life), max(clock, time)
        w = weight * 2 ** ((time - clock) / half_life)
        micro = [[m[0] * left, m[1] * left, m[2] * left, *m[3:]] for m in micro]
        micro = [m for m in micro if (m[0] >= promotion if m[4] else clock - m[3] <= t_max)]
        for kind in (True, False):
            candidates = [m for m in micro if m[4] == kind]
            m = min(candidates, key=lambda m: np.linalg.norm(m[1] / m[0] - x), default=None)
            if m:
                total, cf1, cf2 = m[0] + w, m[1] + w * x, m[2] + w * x * x
                if (cf2 / total - (cf1 / total) ** 2).sum() <= epsilon**2:
                    m[:] = total, cf1, cf2, m[3], kind or total >= promotion
                    break
        else:
            micro.append([w, w * x, w * x * x, clock, w >= promotion])
    return micro


@pytest.mark.parametrize(("d", "epsilon"), [(1, 0.2), (2, 0.5), (17, 3.2), (70, 6.5)])
def test_fading_rules_equal_the_paper(d, epsilon):
    rng = np.random.default_rng(d)
    points, _ = with_noise(*blobs(600, rng.normal(0, 4, (3, d))), 0.1)
    weights, times = rng.uniform(0.2, 2.2, 600), np.arange(600) - 300 + rng.normal(0, 5, 600)
    expected = by_the_paper(points, weights, times, 60, epsilon, 2, 40)
    model = DenStream(60, epsilon=epsilon, mu=4, beta=0.5, t_max=40)
    micro = model.partial_fit(points, None, weights, times).micro_clusters()
    found = micro.weight, micro.cf1, micro.cf2, micro.created, micro.potential
    for ours, theirs in zip(found, zip(*expected, strict=True), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-8)
    assert 0 < micro.potential.sum() < len(expected)


@pytest.mark.parametrize("link", ["radii", "epsilon"])
def test_classic_links_equal_weighted_dbscan(link):
    model = DenStream(None, epsilon=0.25, mu=40, beta=0.1).partial_fit(blobs(3000)[0])
    micro, found = model.micro_clusters(), model.macro(link)
    centers, radii = micro.center[micro.potential], micro.radius[micro.potential]
    reach = radii[:, None] + radii if link == "radii" else 0.5
    apart = np.linalg.norm(centers[:, None] - centers, axis=2) > reach
    oracle = DBSCAN(0.5, min_samples=40, metric="precomputed")
    oracle.fit(apart.astype(float), sample_weight=micro.weight[micro.potential])
    ours, core = found[micro.potential], oracle.core_sample_indices_
    assert agreement(oracle.labels_[core], ours[core]) == 1
    assert ((ours < 0) == (oracle.labels_ < 0)).all()
    assert (found[~micro.potential] == -1).all()


def test_the_macro_step_on_demand_changes_nothing():
    points, truth = blobs(2000)
    model = DenStream(epsilon=0.7).partial_fit(points)
    before = model.to_bytes()
    for link in ("auto", "radii", "epsilon"):
        assert set(model.predict_by(points, link)) <= {-1, *model.macro(link)}
    assert agreement(truth, model.predict_by(points, "auto")) > 0.97
    assert model.to_bytes() == before
    with pytest.raises(ValueError, match="link must be one of"):
        model.macro("nearest")


def test_a_full_budget_drops_the_lightest_when_epsilon_is_given():
    model = DenStream(None, epsilon=1, max_micro_clusters=16).partial_fit([[-50]] * 10)
    micro = model.partial_fit(10.0 * np.arange(500)[:, None]).micro_clusters()
    assert len(micro.id) <= 16
    assert (micro.weight[0], micro.center[-1, 0], micro.radius.max()) == (10, 4990, 0)
