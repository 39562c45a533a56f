import numpy as np
import pytest

from stream_algos.kernels.order import distinct, stable_order


@pytest.mark.parametrize("n", [0, 1, 2, 50, 3000])
def test_it_is_numpys_stable_order(n):
    rng = np.random.default_rng(n)
    special = [-np.inf, -0.0, 0.0, 1.0, np.inf, np.nan]
    for values in (rng.normal(size=n), rng.normal(size=n).round(1), rng.choice(special, n)):
        for view in (values, values[::-2]):
            assert stable_order(view).tolist() == np.argsort(view, kind="stable").tolist()


@pytest.mark.parametrize("n", [0, 1, 2, 50, 3000])
def test_distinct_values_and_ranks_are_numpys(n):
    rng = np.random.default_rng(n)
    for values in (rng.integers(-1, 5, n), rng.integers(-(2**62), 2**62, n), np.full(n, 7)):
        for view in (values, values[::-2]):
            expected = np.unique(view, return_inverse=True)
            assert [part.tolist() for part in distinct(view)] == [p.tolist() for p in expected]
