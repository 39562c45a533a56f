"""How often data with no structure is split, by each criterion alone and by all together."""

import numpy as np
import pytest

from stream_algos import DenStream
from stream_algos.denstream.tree.constants import CONSTANTS
from stream_algos.denstream.tree.dip import dip, new_patch
from stream_algos.denstream.tree.graph import graph_of
from stream_algos.denstream.tree.merging import tree_of
from stream_algos.denstream.tree.nodes import NODE, Nodes
from stream_algos.kernels.jit import lean_kernel
from tests.stream_algos.streams import blobs

KINDS = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape) / np.sqrt(np.arange(1, shape[1] + 1)),
    "uniform": lambda rng, shape: rng.random(shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 0.7, shape),
    "heavy tails": lambda rng, shape: rng.standard_t(4, shape),
}


def nodes_at(points):
    info = np.zeros(len(points), NODE)
    info["mass"], info["before"] = 1, -1
    return Nodes(info, np.ascontiguousarray(points), np.ones(points.shape[1]), 1.0)


@lean_kernel
def _dip(nodes, first, second, contact, patch):
    return dip(nodes, first, second, contact, True, float(len(contact)), 0.12, patch)[0]


def dip_between_halves(points):
    middle = np.median(points, axis=0)
    halves = np.flatnonzero(points[:, 0] < middle[0]), np.flatnonzero(points[:, 0] >= middle[0])
    return _dip(nodes_at(points), *halves, middle, new_patch(*points.shape))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2, 8, 100])
def test_the_dip_reaches_three_standard_errors_in_under_one_run_of_a_hundred(kind, d):
    rng = np.random.default_rng(d)
    assert np.mean([dip_between_halves(KINDS[kind](rng, (200, d))) > 3 for _ in range(200)]) < 0.01


@pytest.mark.parametrize("d", [1, 2, 8])
def test_the_dip_shows_two_blobs(d):
    points = np.random.default_rng(d).normal(size=(200, d))
    points[:100, 0] += 6
    assert dip_between_halves(points) > 4


def most_evidence(points, constants):
    nodes = nodes_at(points)
    return tree_of(nodes, graph_of(nodes, constants), constants).evidence.max()


CRITERIA = {"dip": ("dip", "local_dip"), "valley": ("valley", "sparser"), "bottleneck": ()}


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_criterion_splits_what_is_apart_and_seldom_anything_else(criterion):
    """The bottleneck's term is never negative, so it stays in beside each of the others.

    Alone, a criterion lacks the dip's evidence against a split, so it errs more than all together.
    """
    others = {name for names in CRITERIA.values() for name in names} - {*CRITERIA[criterion]}
    constants, rng = CONSTANTS._replace(**dict.fromkeys(others, 0.0)), np.random.default_rng(0)
    runs = [make(rng, (300, d)) for make in KINDS.values() for d in (2, 3, 10) for _ in range(17)]
    alarms = [most_evidence(points, constants) > constants.first_split for points in runs]
    assert np.mean(alarms) <= 0.06
    assert most_evidence(blobs(300, [(0, 0), (7, 0)])[0], constants) > 0


def test_no_structure_is_one_cluster_in_99_runs_of_100():
    rng, counts = np.random.default_rng(0), []
    for d, n in [(2, 100), (2, 1500), (3, 300), (8, 300), (32, 200), (384, 150), (1536, 80)]:
        for make in [*KINDS.values()] * 8:
            model = DenStream()
            model.learn(make(rng, (n, d)), refresh=True, labels=False)
            counts.append(len(model.clusters()))
    assert np.mean(np.equal(counts, 1)) >= 0.99


def test_the_fitted_constants_are_few():
    assert len(CONSTANTS) <= 25
