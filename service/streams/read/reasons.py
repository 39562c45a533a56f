"""Why points were outliers: from the findings that they got, or for embeddings, the clusters."""

import asyncio
from collections.abc import Mapping
from typing import Any

import numpy as np

from service.settings import Window
from service.streams.live import LiveStream
from service.streams.read.members import Labeller
from service.streams.read.sample import sample_members, typical_members
from service.streams.read.windows import OpenWindow, Rows, open_range
from stream_algos.cluster_features import Records
from stream_algos.preprocess.sphere import embed, to_user

LEAST_SHARE = 0.2
"""A feature is named if its term of the score is at least this share of the greatest."""

Why = list[dict[str, Any]]


async def stored_rows(window: OpenWindow, labeller: Labeller, findings: Records) -> Rows:
    """The findings' points that are in the window, by seq."""
    return Rows.join([labeller.nothing().rows, *await window.at(findings["seq"].tolist())])


async def typical(stream: LiveStream, labeller: Labeller) -> dict[int, dict[str, Any]]:
    """A typical stored member of each current cluster that has one."""
    sample = await sample_members(await open_range(stream, Window()), labeller)
    return await asyncio.to_thread(typical_members, labeller, sample.members)


def feature_reasons(finding: Any, features: list[str], metric: str) -> Why:
    """Each feature that was off, with its value and what was expected, most telling first."""
    terms = finding["term"]
    if not terms[0]:
        return []
    if metric == "haversine":
        values, expected = to_user(np.array([finding["value"], finding["expected"]]), "haversine")
        offsets = np.abs((values - expected + 180) % 360 - 180) * [1, np.cos(np.radians(values[0]))]
        places = np.argsort(-offsets, kind="stable")
        reasons = zip(places, values[places].round(9), expected[places].round(9), strict=True)
    else:
        told = terms >= LEAST_SHARE * terms[0]
        columns = (finding[name][told] for name in ("feature", "value", "expected"))
        reasons = zip(*columns, strict=True)
    return [
        {"feature": features[j], "value": float(v), "expected": float(e)} for j, v, e in reasons
    ]


async def embedding_reasons(
    stream: LiveStream, labeller: Labeller, rows: Rows
) -> Mapping[int, Why]:
    """By seq, the nearest current cluster: the point's cosine to it, and that of its members."""
    clusters = labeller.models.main.clusters() if labeller.models else []
    if not clusters or not len(rows.seq):
        return {}
    names = await stream.view(lambda state: dict(state.facts.names[labeller.model]))
    members, centers = await typical(stream, labeller), np.array([c.center for c in clusters])
    cosines = embed(np.nan_to_num(rows.batch.features), "cosine") @ embed(centers, "cosine").T
    found = {}
    for seq, own in zip(rows.seq.tolist(), cosines, strict=True):
        nearest = clusters[own.argmax()]
        reason = {
            "feature": ",".join(field.name for field in labeller.layout.fields),
            "value": float(own.max()),
            "expected": float(np.linalg.norm(nearest.center)),  # the mean of unit vectors
            "cluster": nearest.id,
            "name": names.get(nearest.id),
            "typical": members.get(nearest.id),
        }
        found[seq] = [reason]
    return found
