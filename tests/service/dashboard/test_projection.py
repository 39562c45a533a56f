import numpy as np
import pytest
from sklearn.decomposition import PCA

from service.dashboard.projection import steady_plane


def cloud(spreads, seed=0, count=1000):
    return np.random.default_rng(seed).normal(size=(count, len(spreads))) * spreads


def test_the_plane_is_the_principal_one():
    turn = np.linalg.qr(cloud(np.ones(30), count=30))[0]
    points = cloud([9, 4, *np.ones(28)]) @ turn + 1e9
    plane, share = steady_plane(points, np.ones(30), None)
    exact = PCA(2).fit(points - 1e9)
    assert np.abs(plane.axes @ exact.components_.T) == pytest.approx(np.eye(2), abs=0.03)
    assert share == pytest.approx(exact.explained_variance_ratio_.sum(), abs=0.03)


def test_the_plane_is_fitted_to_the_scaled_features():
    plane, _ = steady_plane(cloud([1000, 5, 2]), np.array([1e-4, 1, 1]), None)
    assert np.abs(plane.axes) == pytest.approx(np.eye(3)[1:], abs=0.05)


@pytest.mark.parametrize("spreads", [[5, 5, 5], [9, 4, 1], np.ones(1536)])
def test_the_plane_stays_while_the_stream_does(spreads):
    first, _ = steady_plane(cloud(spreads), np.ones(len(spreads)), None)
    for seed in range(1, 4):
        assert steady_plane(cloud(spreads, seed), np.ones(len(spreads)), first)[0] is first


def test_the_plane_follows_a_stream_that_has_left_it_and_is_not_mirrored():
    first, _ = steady_plane(cloud([9, 4, 1]), np.ones(3), None)
    second, share = steady_plane(cloud([9, 1, 8], seed=1), np.ones(3), first)
    assert share > 0.95
    assert second.axes[0] @ first.axes[0] > 0.9


def test_one_wild_point_does_not_take_an_axis():
    points = cloud([9, 4, 1])
    points[0, 2] = 1e12
    assert np.abs(steady_plane(points, np.ones(3), None)[0].axes[:, 2]).max() < 0.05


@pytest.mark.parametrize("points", [np.ones((1, 3)), np.ones((50, 3)), np.eye(3)[:2]])
def test_a_stream_with_no_spread_still_has_a_plane(points):
    first, _ = steady_plane(points, np.ones(3), None)
    plane, share = steady_plane(points, np.ones(3), first)
    assert np.isfinite(plane.project(points)).all()
    assert share == pytest.approx(1)
