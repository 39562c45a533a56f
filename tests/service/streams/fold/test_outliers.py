import numpy as np
import pytest

from service.streams.fold.outliers import BLOCK, BLOCKS, KEPT, RecentOutliers


@pytest.mark.parametrize("step", [999, 10**6])
def test_recent_outliers_are_exactly_the_highest_of_the_recent_blocks(step):
    scores = np.random.default_rng(0).integers(1, 5000, BLOCK * (BLOCKS + 2) + 50) / 5000
    recent = RecentOutliers()
    for start in range(0, len(scores), step):
        recent.add(start, scores[start : start + step])
    expected = sorted(((s, i) for i, s in enumerate(scores) if i >= 2 * BLOCK), reverse=True)
    assert list(recent.worst(KEPT, 0, len(scores))) == [i for _, i in expected[:KEPT]]
