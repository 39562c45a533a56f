"""Top-down clustering: keep splitting the cluster that most needs it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from offline.algorithm import WithK
from offline.arrays import Bools, Ints, renumber
from offline.inputs.features import Features
from offline.problem import Fit, Problem
from offline.selection.cluster_count import fit_nested, largest_k

TREE_DEPTH = 60
"""A `tree` in a result is cut off below this depth."""


@dataclass
class Split:
    """The rows that leave a cluster, and what to say about it in the tree."""

    leaving: Bools
    notes: dict[str, Any] = field(default_factory=dict)
    rules: tuple[str, str] | None = None
    """What the rows that leave satisfy, and what the others do."""
    test: Callable[[Features], Bools] | None = None
    """Which rows of any data would leave."""


ProposeSplit = Callable[[Ints], tuple[float, Callable[[], Split]]]
"""Given a cluster's rows: how much it needs splitting (0 if it cannot be), and how to do it."""


@dataclass
class _Node:
    size: int
    row: int
    parent: int
    rules: tuple[str, ...]
    height: float
    split: Split | None = None


def divide(problem: Problem, params: WithK, propose: ProposeSplit) -> Fit:
    """Split until there are k clusters. Split i makes nodes 2i + 1 and 2i + 2."""
    target = largest_k(problem, params) if params.k == "auto" else params.k
    nodes: list[_Node] = []
    waiting: dict[int, tuple[Ints, Callable[[], Split]]] = {}
    leaf = np.zeros(len(problem), np.int64)

    def add(rows: Ints, parent: int, rules: tuple[str, ...]) -> None:
        height, split = propose(rows)
        leaf[rows] = len(nodes)
        if height > 0:
            waiting[len(nodes)] = rows, split
        nodes.append(_Node(problem.size(rows), int(rows[0]), parent, rules, height))

    add(np.arange(len(problem)), 0, ())
    while waiting and len(nodes) < 2 * target - 1:
        problem.report(0.9 * np.log(len(nodes)) / np.log(2 * target))
        parent = max(waiting, key=lambda node: nodes[node].height)
        rows, make_split = waiting.pop(parent)
        split = make_split()
        if split.leaving.all() or not split.leaving.any():  # they differ only by rounding
            continue
        nodes[parent].split = split
        for side, chosen in enumerate((split.leaving, ~split.leaving)):
            add(rows[chosen], parent, nodes[parent].rules + (split.rules or ())[side : side + 1])

    def partition(k: int) -> Ints:
        holder = np.arange(len(nodes))
        for node in range(2 * k - 1, len(nodes)):
            holder[node] = holder[nodes[node].parent]
        return renumber(holder[leaf])

    fit = fit_nested(problem, params, partition)
    used = nodes[: 2 * int(fit.labels.max()) + 1]
    _describe(fit, used)
    if used[-1].rules:
        fit.classify = partial(_classify, used, fit.labels)
    return fit


def _classify(nodes: list[_Node], labels: Ints, features: Features) -> Ints:
    """Label any rows by the tests that made these nodes."""
    place = np.zeros(len(features.raw), np.int64)
    for first in range(1, len(nodes), 2):
        split, inside = nodes[nodes[first].parent].split, place == nodes[first].parent
        if split and split.test:
            place[inside] = first + ~split.test(features)[inside]
    return np.array([labels[node.row] for node in nodes])[place]


def _describe(fit: Fit, nodes: list[_Node]) -> None:
    """Add the tree of the splits that were used, and each cluster's rule if it has one."""
    parents = {node.parent for node in nodes[1:]}
    records: list[dict[str, Any]] = []
    depths: list[int] = []
    rules = {}
    for i, node in enumerate(nodes):
        record: dict[str, Any] = {"size": node.size, "height": node.height, "children": []}
        used = node.split if i in parents else None
        record |= used.notes if used else {"cluster": int(fit.labels[node.row])}
        record |= {"rule": node.rules[-1]} if node.rules else {}
        depths.append(depths[node.parent] + 1 if i else 0)
        if 0 < depths[i] <= TREE_DEPTH:
            records[node.parent]["children"].append(record)
        if node.rules and i not in parents:
            rules[record["cluster"]] = " and ".join(node.rules)
        records.append(record)
    fit.details["tree"] = records[0]
    if rules:
        fit.details["rules"] = fit.per_cluster["rule"] = [rules[c] for c in sorted(rules)]
