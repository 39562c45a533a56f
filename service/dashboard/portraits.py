"""Each cluster's description and its most typical members, however long ago they came."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from service.dashboard.captions import captions
from service.dashboard.space import distances, measured, measured_centres
from service.export import json_rows_of
from service.streams.read.descriptions import describe_sample
from service.streams.read.members import Labeller, Members
from service.streams.read.sample import Sample, sample_members
from service.streams.read.windows import OpenWindow, Rows
from shoal.errors import Gone
from shoal.limits import SHORT_VECTOR
from stream_algos import Cluster

MEMBERS = 5
SOUGHT = 30
"""Of each part, this many points nearest to a quiet cluster's centre are labelled."""
SEARCHED_PARTS = 1024
"""As many as the default retention holds."""
FIELDS, LETTERS = 24, 400


async def portraits(
    window: OpenWindow, labeller: Labeller, caption: str | None
) -> dict[int, dict[str, Any]]:
    """By id, for the clusters that have a member in the window."""
    assert labeller.models
    clusters = labeller.models[labeller.model].clusters()
    sample = await sample_members(window, labeller)
    sampled = set(sample.members.cluster.tolist())
    quiet = await _sought(window, labeller, [c for c in clusters if c.id not in sampled])
    members = Members.join([sample.members, quiet])

    def portray() -> dict[int, dict[str, Any]]:
        weights = np.concatenate([sample.weights, quiet.rows.batch.weight])
        found = describe_sample(labeller, Sample(members, weights))
        return {
            c.id: found[c.id] | _typical(labeller, members, c, caption)
            for c in clusters
            if c.id in found
        }

    return await asyncio.to_thread(portray) if len(members.cluster) else {}


async def _sought(window: OpenWindow, labeller: Labeller, quiet: list[Cluster]) -> Members:
    """Members of clusters that a sample missed, newest first. It labels only the likely points."""
    assert labeller.models
    stage, found = labeller.models.preprocessor, [labeller.nothing()]

    def search(rows: Rows) -> None:
        centres = measured_centres(stage, np.array([c.center for c in quiet]))
        gaps = distances(measured(stage, rows.batch.features), centres)
        near = gaps <= 2 * np.array([c.radius for c in quiet]) + 1e-6 * gaps.max()
        first = np.argsort(gaps, axis=0)[:SOUGHT]
        likely = np.unique(first[np.take_along_axis(near, first, axis=0)])
        members = labeller.label(rows.take(likely))
        found.append(members.take(np.flatnonzero(np.isin(members.cluster, [c.id for c in quiet]))))

    for part in window.parts[::-1][:SEARCHED_PARTS]:
        if not quiet:
            break
        with suppress(Gone):  # retention has dropped it meanwhile
            async for rows in replace(window, parts=[part]).rows():
                await asyncio.to_thread(search, rows)
        quiet = [c for c in quiet if c.id not in found[-1].cluster]
    return Members.join(found)


def _typical(
    labeller: Labeller, members: Members, cluster: Cluster, caption: str | None
) -> dict[str, Any]:
    """The members nearest the centre, without vectors or long texts, and a caption."""
    assert labeller.models
    rows = np.flatnonzero(members.cluster == cluster.id)
    gaps = labeller.models.preprocessor.distance(members.rows.batch.features[rows], cluster.center)
    nearest = members.take(rows[np.argsort(gaps, kind="stable")[:MEMBERS]])
    columns = labeller.columns(nearest)
    # Features come last, and so are the ones left out of a wide table.
    names = sorted(columns, key=labeller.layout.features.__contains__)[:FIELDS]
    readable = {
        name: [c[:LETTERS] if type(c) is str else c for c in cells]
        if isinstance(cells, list)
        else cells
        for name in names
        if isinstance(cells := columns[name], list) or cells[0].size <= SHORT_VECTOR
    }
    texts = captions(caption, nearest.rows.batch.attributes) or []
    return {
        "typical": next(filter(None, texts), None),
        "members": json_rows_of(readable),
    }
