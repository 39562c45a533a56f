"""Models that 0.1.0 saved still open. It wrote these files from the first 100 of POINTS."""

from pathlib import Path

import numpy as np
import pytest

from stream_algos import OUTLIER_THRESHOLD, DenStream, OnlineKMeans
from tests.stream_algos.streams import agreement

FOLDER = Path(__file__).with_name("format_1")
SEQ = np.arange(700)
POINTS = np.c_[SEQ % 3 * 10 + SEQ % 7 / 8, SEQ % 3 * 5000 + SEQ % 11 * 16]
TIMES = 100.0 + SEQ - 40 * (SEQ % 5 == 4)  # the last that was saved came late
MODELS = {
    "denstream": lambda: DenStream(300, features=["a", "b"], max_micro_clusters=16),
    "epsilon": lambda: DenStream(300, features=["a", "b"], epsilon=200),
    "kmeans": lambda: OnlineKMeans(3, 300, features=["a", "b"], fade=True),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_goes_on_as_one_that_was_never_saved(name):
    fresh = MODELS[name]().partial_fit(POINTS[:100], time=TIMES[:100])
    saved = type(fresh).from_bytes((FOLDER / f"{name}.bin").read_bytes())
    assert saved.preprocessor.dump()[0] == fresh.preprocessor.dump()[0]
    assert (saved.scaling is None) == (name == "epsilon")
    assert saved.preprocessor.gain == pytest.approx(fresh.preprocessor.gain, rel=1e-3)
    radii = [sorted(c.radius for c in model.clusters()) for model in (saved, fresh)]
    assert radii[0] == pytest.approx(radii[1], rel=0.2)  # pooled again, after the last refresh
    ids = {cluster.id for cluster in saved.clusters()}
    for model in (fresh, saved):
        model.partial_fit(POINTS[100:], time=TIMES[100:])
    assert saved.preprocessor.gain == pytest.approx(fresh.preprocessor.gain, rel=0.02)
    assert agreement(saved.predict(POINTS), fresh.predict(POINTS)) == 1
    assert {cluster.id for cluster in saved.clusters()} == ids
    assert len(set(saved.predict(POINTS[:3]))) == 3


@pytest.mark.parametrize("name", ["denstream", "epsilon"])
def test_a_saved_model_scores_at_once(name):
    saved = DenStream.from_bytes((FOLDER / f"{name}.bin").read_bytes())
    assert saved.assign(POINTS[100:]).outlier_score.max() < OUTLIER_THRESHOLD
    assert saved.score_one([10, 50_000]) > OUTLIER_THRESHOLD
