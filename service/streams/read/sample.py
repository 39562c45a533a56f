"""A bounded sample of each cluster's stored members, and the most typical of them."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from service.export import json_rows_of
from service.streams.read.members import Labeller, Members
from service.streams.read.windows import OpenWindow, Rows
from shoal.errors import Gone
from shoal.limits import SHORT_VECTOR
from shoal.points.table import Floats

READ_PARTS, READ_POINTS, READ_VALUES = 128, 200_000, 8_000_000
"""Reading stops at the first of these."""
KEPT_POINTS, KEPT_VALUES = 10_000, 2_000_000
"""The clusters share these equally, so a small one keeps all its members."""
FEWEST_KEPT = 10

GOLDEN = (5**0.5 - 1) / 2
"""Multiples of this, modulo 1, spread evenly and fall in step with no period."""


class Sample(NamedTuple):
    members: Members  # noise included, as cluster -1
    weights: Floats  # each row's own, times the number of rows read that it stands for


async def sample_members(window: OpenWindow, labeller: Labeller) -> Sample:
    """Label a bounded part of the window, and keep an even spread of each cluster's members."""
    width = max(len(labeller.layout.features), 1)
    room = min(KEPT_POINTS, KEPT_VALUES // width)
    held, read = [labeller.nothing()], Counter[int]()

    def thin() -> None:
        held[:] = [_thinned(Members.join(held), max(room // max(len(read), 1), FEWEST_KEPT))]

    def take(rows: Rows) -> None:
        held.append(labeller.label(rows))
        read.update(held[-1].cluster.tolist())
        if sum(len(members.cluster) for members in held[1:]) > room:
            thin()

    def finish() -> Sample:
        thin()
        ids, group, kept = np.unique(held[0].cluster, return_inverse=True, return_counts=True)
        stands_for = np.array([read[cluster] for cluster in ids.tolist()]) / kept
        return Sample(held[0], held[0].rows.batch.weight * stands_for[group])

    async for rows in _spread(window):
        await asyncio.to_thread(take, rows)
        if read.total() >= min(READ_POINTS, READ_VALUES // width):
            break
    return await asyncio.to_thread(finish)


def typical_rows(labeller: Labeller, members: Members) -> dict[int, int]:
    """For each cluster that has any of `members`, the row of the one nearest to its centre."""
    if not (models := labeller.models):
        return {}
    features, found = members.rows.batch.features, {}
    for cluster in models[labeller.model].clusters():
        if len(rows := np.flatnonzero(members.cluster == cluster.id)):
            distance = models.preprocessor.distance(features[rows], cluster.center)
            found[cluster.id] = int(rows[distance.argmin()])
    return found


def typical_members(labeller: Labeller, members: Members) -> dict[int, dict[str, Any]]:
    """Those rows by cluster, as `GET /points` gives them but without embeddings."""
    rows = typical_rows(labeller, members)
    columns = labeller.columns(members.take(np.array(list(rows.values()), np.int64)))
    readable = {
        name: cells
        for name, cells in columns.items()
        if isinstance(cells, list) or cells.ndim == 1 or cells.shape[1] <= SHORT_VECTOR
    }
    return dict(zip(rows, json_rows_of(readable), strict=True))


async def _spread(window: OpenWindow) -> AsyncIterator[Rows]:
    """Parts in turn from the newest, where young clusters are, and from all over the window."""
    n = len(window.parts)
    scattered = np.argsort(np.arange(n) * GOLDEN % 1).tolist()
    order = dict.fromkeys(chain(*zip(reversed(range(n)), scattered, strict=True)))
    for i in list(order)[:READ_PARTS]:
        with suppress(Gone):  # retention has dropped it meanwhile
            async for rows in replace(window, parts=[window.parts[i]]).rows():
                yield rows


def _thinned(members: Members, most: int) -> Members:
    """At most that many rows of each cluster, chosen by seq alone."""
    order = np.lexsort((members.rows.seq * GOLDEN % 1, members.cluster))
    clusters = members.cluster[order]
    place = np.arange(len(order)) - np.searchsorted(clusters, clusters)
    return members.take(order[place < most])
