import numpy as np
import pytest

from stream_algos import BadPoint, DenStream, OnlineKMeans
from stream_algos.params import StreamParams
from stream_algos.preprocess.stage import Preprocessor
from tests.stream_algos.streams import blobs

NAN = np.nan


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    "stream",
    [{"features": ["a", "b"]}, {"scale": "minmax"}, {"metric": "cosine"}, {"metric": "haversine"}],
)
def test_models_that_share_a_preprocessor_equal_those_with_their_own(stream, timed):
    rng, stream = np.random.default_rng(0), stream | {"half_life": 200, "missing": "mean"}
    points = blobs(1500)[0] * (0.02, 2) + 1
    points[rng.integers(1, 1500, 50), 0] = NAN
    weights, times = rng.uniform(0.5, 2, 1500), np.arange(1500) + rng.normal(0, 9, 1500)
    stage = Preprocessor(StreamParams(**stream))
    params = {DenStream: {"max_micro_clusters": 50}, OnlineKMeans: {"k": 3}}
    shared = [kind.behind(stage, **own) for kind, own in params.items()]
    for rows in np.split(np.arange(1500), [1, 2, 31, 512, 513]):
        batch = stage.learn(points[rows], weights[rows], times[rows] if timed else None)
        for model in shared:
            model.learn_prepared(batch, False, True)
    for model, (kind, own) in zip(shared, params.items(), strict=True):
        alone = kind(**stream, **own).partial_fit(points, None, weights, times if timed else None)
        assert model.to_bytes() == alone.to_bytes()


def test_the_space_changes_at_fixed_counts_and_says_by_how_much():
    stage = Preprocessor(StreamParams(scale="standard", half_life=None))
    (change,) = stage.learn([[0, 0], [6, 8], [1, 1]]).changes
    # The spreads of the first two rows are 3 and 4, so a typical distance goes from 5 to sqrt(2).
    assert (change.seen, change.gain.tolist()) == (2, [1 / 3, 1 / 4])
    assert change.ratio == pytest.approx(2**0.5 / 5)
    later = stage.learn(blobs(1100)[0]).changes
    assert [change.seen for change in later] == [4, 8, 16, 32, 64, 128, 256, 512, 1024]


def test_a_gap_takes_the_mean_so_far():
    stage = Preprocessor(StreamParams(missing="mean"))
    rows = stage.learn([[NAN, 1], [4, 2], [8, NAN], [NAN, 6]]).rows
    assert rows.tolist() == [[4, 1], [4, 2], [8, 1.5], [6, 6]]
    assert stage.transform([[NAN, NAN]]).tolist() == [[6, 3]]


def test_a_refused_batch_leaves_the_means_alone():
    model = OnlineKMeans(1, missing="mean")
    with pytest.raises(BadPoint, match="column 1 is missing"):
        model.partial_fit([[1, NAN]])
    before = model.partial_fit([[1, 2, 3]]).to_bytes()
    for points, weight in ([[5, NAN, np.inf]], 1), ([[5, NAN, 5]], 0):
        with pytest.raises(BadPoint):
            model.partial_fit(points, sample_weight=weight)
    assert model.to_bytes() == before
