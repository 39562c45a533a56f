"""The macro step: which micro-clusters form a cluster, and what each cluster looks like."""

from typing import NamedTuple, get_args

import numpy as np

from stream_algos.cluster_features import CFTable, size, squared_radii, weights_now
from stream_algos.denstream.links import link_by_distance
from stream_algos.denstream.tree.link import Wanted, link_by_tree
from stream_algos.kernels.pooling import pool
from stream_algos.params import DenStreamParams, Link
from stream_algos.validation import Floats, Ints


class Summary(NamedTuple):
    """The clusters of one refresh, in the embedded space. Only radii are scaled."""

    ids: Ints
    means: Floats
    weights: Floats
    radii: Floats


def empty_summary(count: int, d: int) -> Summary:
    """Room for `count` clusters."""
    return Summary(
        np.zeros(count, np.int64), np.zeros((count, d)), np.zeros(count), np.zeros(count)
    )


def potential(table: CFTable, params: DenStreamParams) -> Ints:
    """The indices of the potential micro-clusters."""
    if params.epsilon is None:
        return np.flatnonzero(weights_now(table) >= params.beta * params.mu)
    return np.arange(table.state["potentials"][0])


def find_groups(
    table: CFTable, params: DenStreamParams, link: Link, wanted: Wanted
) -> tuple[Ints, Floats]:
    """Return each micro-cluster's group from 0, or -1, and its squared reach."""
    if link not in get_args(Link):
        raise ValueError(f"link must be one of {get_args(Link)}, not {link!r}")
    n, epsilon = size(table), float(table.state["epsilon"][0])
    halving = params.rules == "halving"
    if link == "auto" and n and not halving:  # halved weights say nothing about density
        groups, reach2 = link_by_tree(table, wanted)
        return groups, np.maximum(reach2, 4 * epsilon**2) if params.epsilon else reach2
    # An automatic epsilon leaves a small stream as single points: not potential, and of radius 0.
    members = np.arange(n) if params.epsilon is None else potential(table, params)
    radii = np.sqrt(table.cells["radius2"][members]) + (
        epsilon / 2 if params.epsilon is None else 0
    )
    spans = radii if link == "radii" else np.full(len(members), epsilon)
    mass = np.ones(len(members)) if halving else weights_now(table)[members]
    groups = np.full(n, -1)
    least = float(params.min_points if halving else params.mu)
    groups[members] = link_by_distance(table, members, spans, mass, least)
    return groups, 4 * np.maximum(table.cells["radius2"][:n], epsilon**2)


def summarise(table: CFTable, weights: Floats, groups: Ints) -> Summary:
    """Pool the micro-clusters of each group, whose number stands for its id."""
    count = int(groups.max(initial=-1)) + 1
    pooled = pool(table.centers, table.gain, squared_radii(table), weights, groups, count)
    return Summary(np.arange(count), pooled.means, pooled.weights, np.sqrt(pooled.radii2))


def with_ids(summary: Summary, ids: Ints) -> Summary:
    """The groups under these ids, in ascending order."""
    order = np.argsort(ids)
    return Summary(ids[order], summary.means[order], summary.weights[order], summary.radii[order])
