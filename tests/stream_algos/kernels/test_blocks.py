"""The kernels that work on a block of points at a time, against numpy and SciPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from stream_algos.kernels.blocks import blocks_of, falling
from stream_algos.kernels.cholesky import add_outers, factorise, solve
from stream_algos.kernels.crossing import cross, fill_block
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.simd import LANES, load_row, store


@lean_kernel
def _fall(values):
    store(values, 0, LANES, falling(load_row(values, 0)))


def test_falling_is_the_exponential_up_to_fifty():
    values = np.append(np.linspace(0, 50, LANES - 2), [1e300, np.inf])
    expected = np.exp(-np.minimum(values, 50))
    _fall(values)
    np.testing.assert_allclose(values, expected, rtol=1e-7)


@lean_kernel
def _whiten(block, weights, factor):
    add_outers(factor, block, weights)
    factorise(factor, 0.5)
    solve(factor, block)


@pytest.mark.parametrize("d", [1, 2, 9, 40])
def test_whitening_is_by_lapacks_factor(d):
    rng = np.random.default_rng(d)
    points, weights = rng.normal(size=(LANES, d)) @ rng.normal(size=(d, d)), rng.random(LANES)
    block = blocks_of(points)[0]
    _whiten(block, weights, np.zeros((d, d)))
    factor = np.linalg.cholesky(points.T * weights @ points + 0.5 * np.eye(d))
    np.testing.assert_allclose(block, np.linalg.solve(factor, points.T), atol=1e-9)


@lean_kernel
def _fill(crossing, start, out):
    fill_block(crossing, start, out)


@pytest.mark.parametrize(("d", "error"), [(1, 1e-12), (63, 1e-12), (64, 0.01), (385, 0.01)])
@pytest.mark.parametrize("apart", [0, 1e4, 1e90])
def test_crossed_distances_are_close_also_within_a_tight_group(d, error, apart):
    rng = np.random.default_rng(d)
    points = rng.normal(size=(70, d)) + apart * (np.arange(70) % 2)[:, None]
    centers, offsets = points[:11].copy(), np.arange(11.0)
    found, crossing = np.empty((3, 11, LANES)), cross(points, centers, offsets)
    for block, out in enumerate(found):
        _fill(crossing, block * LANES, out)
    expected = cdist(centers, points, "sqeuclidean") + offsets[:, None]
    np.testing.assert_allclose(np.hstack(found)[:, :70], expected, rtol=error)
