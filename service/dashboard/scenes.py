"""What the dashboard draws, in two coordinates and at a bounded cost, whatever the stream's size.

These routes serve the page alone, and are no part of the API.
"""

import asyncio
from dataclasses import replace
from typing import Any

import numpy as np
from fastapi import APIRouter, Response
from pydantic import Field

from service.api.context import StreamArg, encode, reply
from service.dashboard.drawing import DRAWN_VALUES, Canvas, Viewpoint, thinned
from service.models import MAIN, MODELS
from service.settings import ModelName, Window
from service.streams.fold.models import Models
from service.streams.fold.state import Event, NoModels, StreamState
from service.streams.read.members import Labeller, Members
from service.streams.read.pins import open_window
from service.streams.read.sample import typical_rows
from service.streams.read.windows import Rows, open_range
from stream_algos import OUTLIER_THRESHOLD

router = APIRouter(prefix="/dashboard/streams/{name}")

READ_SEGMENTS = 128
EVENTS = 100
OUTLIERS = 10
SPELT_OUT_FEATURES = 4


class SampleRequest(Viewpoint):
    window: Window = Window()


class SceneRequest(Viewpoint):
    last: int = Field(5000, ge=1, le=100_000)
    model: ModelName = MAIN


@router.post("/sample")
async def get_sample(asked: SampleRequest, stream: StreamArg) -> Response:
    """Evenly spaced points of a window, for the plot of a batch job."""
    labeller = await Labeller.of(stream)
    sample = await thinned(await open_window(stream, asked.window), labeller)

    def answer() -> bytes:
        canvas = Canvas(labeller, sample, asked)
        return encode({"points": canvas.points(sample), **canvas.about})

    return reply(await asyncio.to_thread(answer))


@router.post("/scene")
async def get_scene(asked: SceneRequest, stream: StreamArg) -> Response:
    """One frame of the live view. It works on a copy of the models, so ingest does not wait."""
    labeller = await Labeller.of(stream, asked.model)
    if not (models := labeller.models):
        raise NoModels

    def recent(state: StreamState) -> tuple[dict[int, str], list[Event], dict[int, float]]:
        facts = state.facts
        outliers = state.observers.outliers
        first = max(facts.index.first, outliers.recent_from(facts.seen))
        worst = dict(outliers.worst(first, facts.seen)[["seq", "score"]][:OUTLIERS].tolist())
        return dict(facts.names[asked.model]), facts.events[-EVENTS:], worst

    names, events, scores = await stream.view(recent, refresh=asked.model != MAIN)
    stored = await open_range(stream, Window())
    last = min(asked.last, DRAWN_VALUES // len(labeller.layout.features))
    first = max(stored.first, stored.to - last, stored.parts[-READ_SEGMENTS:][0].first)
    sample = await thinned(replace(stored, first=first), labeller)
    outliers = Rows.join([labeller.nothing().rows, *await stored.at(list(scores))])

    def answer() -> bytes:
        canvas, members = Canvas(labeller, sample, asked), labeller.label(sample)
        return encode(
            {
                **canvas.about,
                "model": asked.model,
                "models": [(name, model.title) for name, model in MODELS.items()],
                "seen": models.preprocessor.seen,
                "ready": models[asked.model].ready,
                "covered": stored.to - first,
                "points": canvas.points(sample) | {"cluster": members.cluster},
                "clusters": _clusters(canvas, models, members, names),
                "micro": _micro_clusters(canvas, models) if asked.model == MAIN else None,
                "events": [event.record() | {"center": None} for event in events],
                "threshold": OUTLIER_THRESHOLD,
                "outliers": canvas.points(outliers)
                | {
                    "score": [scores[seq] for seq in outliers.seq.tolist()],
                    "values": outliers.batch.features[:, :SPELT_OUT_FEATURES],
                },
            }
        )

    return reply(await asyncio.to_thread(answer))


def _clusters(
    canvas: Canvas, models: Models, members: Members, names: dict[int, str]
) -> dict[str, Any]:
    clusters = models[canvas.labeller.model].clusters()
    typical = typical_rows(canvas.labeller, members)
    return {
        "id": [c.id for c in clusters],
        "name": [names.get(c.id) for c in clusters],
        "weight": [c.weight for c in clusters],
        "radius": [c.radius for c in clusters],
        "values": [c.center[:SPELT_OUT_FEATURES] for c in clusters],
        "typical": [typical.get(c.id) for c in clusters],  # a row of the points
        **canvas.centres(np.array([c.center for c in clusters])),
    }


def _micro_clusters(canvas: Canvas, models: Models) -> dict[str, Any]:
    micro = models.main.micro_clusters()
    kept = {name: getattr(micro, name) for name in ("cluster", "weight", "radius", "potential")}
    return kept | canvas.centres(micro.center)
