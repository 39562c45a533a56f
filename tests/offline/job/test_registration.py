"""A method is one class and one registration."""

import numpy as np
import pytest
from pydantic import Field

import offline
from offline.algorithm import Algorithm, Cost
from offline.methods import METHODS
from offline.problem import Fit
from tests.offline.samples import LINE, WEATHER


class Bands(Algorithm):
    """Cuts the first column into bands."""

    name = "bands"
    takes = "coordinates"
    weighted = True
    complexity = "n"

    # Other methods have parameters of these names, with other rules.
    start: float = Field(default=0, description="Where the first band starts.")
    threshold: float = Field(default=-1, description="Values below this are noise.")
    width: float = Field(default=10, gt=0, description="The width of a band.")

    def cost(self, size):
        return Cost(memory=8 * size.n, seconds=100 * size.n)

    def fit(self, problem):
        values = problem.points[:, 0]
        bands = ((values - self.start) // self.width).astype(np.int64)
        return Fit(np.where(values < self.threshold, -1, bands))


@pytest.fixture(autouse=True)
def registered():
    METHODS.append(Bands)
    yield
    METHODS.remove(Bands)


def test_it_is_listed_planned_run_and_scored():
    entry = offline.algorithms()[-1]
    assert (entry["name"], entry["summary"], entry["cost"]) == ("bands", Bands.__doc__, "n")
    plan = offline.plan(offline.Data(numeric=np.c_[LINE]), "bands")
    assert plan.seconds == pytest.approx(700, abs=1)
    answer = offline.run(plan).to_dict()
    assert answer["labels"].tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert [cluster["center"] for cluster in answer["clusters"]] == [[1], [10.5], [21]]
    assert answer["used"]["params"] == {"start": 0, "threshold": -1, "width": 10}


def test_its_parameters_are_its_own_under_reduce():
    result = offline.cluster(LINE, "bands", start=9, threshold=9, reduce=3)
    assert result.labels.tolist() == [-1, -1, -1, 0, 0, 1, 1]


def test_its_declaration_is_enforced():
    with pytest.raises(offline.BadRequest, match="width: Input should be greater than 0"):
        offline.cluster(LINE, "bands", width=0)
    with pytest.raises(offline.BadRequest, match="bands does not take nominal columns"):
        offline.cluster(WEATHER, "bands")
