"""Cluster ids that last from one refresh to the next, and the events that change them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from stream_algos.kernels.order import distinct
from stream_algos.validation import Floats, Ints

EventType = Literal["born", "merged", "split", "died"]


class Event(NamedTuple):
    """A change in the set of clusters.

    `cluster` keeps its id, and `related` are those that it absorbed or that split off from it.
    `seq` is the last point learnt before the change was seen. `weight` is the cluster's weight
    then, or at the refresh before if it died.
    """

    seq: int
    type: EventType
    cluster: int
    related: tuple[int, ...]
    weight: float


NEWCOMER = 1 / 3
"""A group whose points have under this share of the age of its source's is born, and no split."""


def carry_ids(
    before: Ints,
    groups: Ints,
    weights: Floats,
    ages: Floats,
    living: dict[int, float],
    new_id: Callable[[int], int],
    seq: int,
) -> tuple[Ints, list[Event]]:
    """Give each new group an id, by the micro-cluster weight that it shares with the old clusters.

    `before` and `groups` hold each micro-cluster's old id and new group (from 0), or -1, and `ages`
    the mean age of its points. `living` maps the old ids to their last weights. An old cluster's
    successor is the group that holds most of it, and a group takes the id of the heaviest cluster
    that it succeeds. Other groups ask `new_id`. Returns the id of each group, and the events.
    """
    count = int(groups.max(initial=-1)) + 1
    totals, aged = np.bincount(groups + 1, weights, count + 1)[1:].tolist(), weights * ages
    age = np.bincount(groups + 1, aged, count + 1)[1:] / totals
    pairs, which = distinct((before + 1) * (count + 1) + groups + 1)
    # Points count by their age as well, so that newcomers do not carry an old cluster's id away.
    head_start = aged.sum() / (10 * weights.sum() or 1) + 1e-9
    shared = np.bincount(which, weights * (ages + head_start), len(pairs))
    heaviest = np.argsort(-shared, kind="stable")

    successors: dict[int, int] = {}
    sources: dict[int, int] = {}
    predecessors: dict[int, list[int]] = defaultdict(list)
    dissolved = set()
    for pair in pairs[heaviest].tolist():
        old, group = pair // (count + 1) - 1, pair % (count + 1) - 1
        if group >= 0:
            sources.setdefault(group, old)
        if old not in living or old in successors:
            continue
        if group < 0:
            dissolved.add(old)
        elif old not in dissolved or not predecessors[group]:
            # What has mostly become noise may live on in its core, but does not merge.
            successors[old] = group
            predecessors[group].append(old)

    ids = np.empty(count, np.int64)
    events = [Event(seq, "died", old, (), living[old]) for old in living if old not in successors]
    split_off: dict[int, list[int]] = defaultdict(list)
    for group in sorted(range(count), key=lambda group: -totals[group]):
        if predecessors[group]:
            ids[group], *absorbed = predecessors[group]
            if absorbed:
                events.append(Event(seq, "merged", int(ids[group]), (*absorbed,), totals[group]))
            continue
        ids[group] = cluster = new_id(group)
        parent = successors.get(sources[group])
        if parent is not None and age[group] >= NEWCOMER * age[parent]:
            split_off[parent].append(cluster)
        else:
            events.append(Event(seq, "born", cluster, (), totals[group]))
    for group, children in split_off.items():
        events.append(Event(seq, "split", int(ids[group]), (*children,), totals[group]))
    return ids, events
