"""A group of single points is admitted as its requests would be one by one."""

import random

import pytest
from msgspec.structs import astuple

from service.settings import StreamSettings
from service.streams.fold.state import StreamState
from service.streams.log.entries import batch_of
from service.streams.write import admission
from service.streams.write.admission import Submission, admit
from shoal.points.decoding import OnePoint

FIRST = {"a": 1, "b": 2, "time": "2026-01-01"}
CELLS = {
    "a": [1.5, 2.5, "1.234", "2,5", "1,234", "NA", None],
    "b": [1, 2, 3, 4, 1e300],
    "time": ["01/02/2026", "14/03/2026", "03/14/2026", "01.02.2026", "2026-03-01", 1.7e12],
    "bb": [5, "5", "five"],
    "BB": [6],
}


def submitted(row):
    return Submission(OnePoint(row))


def started(settings):
    state = StreamState(settings)
    start = admit(state, [submitted(FIRST)]).entries[0]
    state.facts.layout = start.layout
    return state


def outcomes(state, group):
    """Each request's error, or else what is stored of it."""
    found = admit(state, group)
    result = {submission: error.detail for submission, error in found.refused}
    batch, row = batch_of(found.entries, 2), 0
    for submission, count, skipped, filled in map(astuple, found.admitted):
        own, row = batch.take(slice(row, row + count)), row + count
        attributes = {name: c for name, c in own.attributes.items() if c not in ([], [None])}
        result[submission] = repr((own.features, own.time.tolist(), attributes, skipped, filled))
        state.facts.attributes |= dict.fromkeys(attributes, "mixed")
    return result


@pytest.mark.parametrize("seed", range(60))
def test_a_group_equals_its_requests_one_by_one(seed):
    rng = random.Random(seed)
    settings = StreamSettings(missing=rng.choice(["auto", "error", "skip", "mean"]))
    choices = {name: rng.sample(cells, min(2, len(cells))) for name, cells in CELLS.items()}
    shapes = [["a", "b", "time"], ["a", "time", "bb"], ["a", "b", "time", rng.choice(["bb", "BB"])]]
    group = [
        submitted({name: rng.choice(choices[name]) for name in rng.choice(shapes)})
        for _ in range(30)
    ]
    state, alone = started(settings), {}
    for part in admission._parts(group):  # requests that are in flight together have no order
        for submission in part:
            alone |= outcomes(state, [submission])
    assert outcomes(started(settings), group) == alone
