"""Incidents as the API and the webhook give them."""

import asyncio
from collections.abc import Mapping
from typing import Any

import numpy as np

from service.settings import Window
from service.streams.fold.incidents import Incident
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.read.members import Labeller
from service.streams.read.reasons import Why, embedding_reasons, feature_reasons, stored_rows
from service.streams.read.windows import open_range
from stream_algos.denstream.scoring import FINDING


def record_of(incident: Incident, state: StreamState) -> dict[str, Any]:
    worst = np.frombuffer(incident.worst, FINDING)[0]
    metric = state.models.preprocessor.metric if state.models else ""
    return {
        "n": incident.n,
        "from": incident.first,
        "to": None if incident.open else incident.last + 1,
        "since": incident.since,
        "until": None if incident.open else incident.until,
        "outliers": incident.outliers,
        "peak": incident.peak,
        "worst": int(worst["seq"]),
        "why": feature_reasons(worst, state.features, metric),
    }


async def add_nearest(
    stream: LiveStream, incidents: list[Incident], records: list[dict[str, Any]]
) -> None:
    """Give the records of a cosine stream's incidents their reasons, which need stored points."""
    if incidents:
        # A task of its own, so that a feed does not keep the memory that it reserves.
        reasons = await asyncio.create_task(_nearest(stream, incidents))
        for record in records:
            record["why"] = reasons.get(record["worst"], [])


async def _nearest(stream: LiveStream, incidents: list[Incident]) -> Mapping[int, Why]:
    labeller, window = await Labeller.of(stream), await open_range(stream, Window())
    worst = np.frombuffer(b"".join(incident.worst for incident in incidents), FINDING)
    return await embedding_reasons(stream, labeller, await stored_rows(window, labeller, worst))
