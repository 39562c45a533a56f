"""What the dashboard draws, in two coordinates and at a bounded cost, whatever the stream's size.

These routes serve the page alone, and are no part of the API. None of them changes the stream.
"""

import asyncio
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from service import geojson
from service.api.context import StreamArg, StreamOrFleetArg, encode, reply
from service.dashboard import past
from service.dashboard.clustering import Shown, clustering_of
from service.dashboard.drawing import DRAWN_VALUES, Canvas, Viewpoint, thinned
from service.dashboard.islands import Island
from service.dashboard.news import News
from service.dashboard.portraits import portraits
from service.models import MAIN, MODELS
from service.settings import Window
from service.streams.fold.state import NoModels, StreamState
from service.streams.read.members import Labeller, Members
from service.streams.read.pins import open_window
from service.streams.read.windows import OpenWindow, Rows, open_range
from stream_algos import Cluster, MicroClusters

router = APIRouter(prefix="/dashboard/streams/{name}")

READ_SEGMENTS = 128
SPELT_OUT_FEATURES = 24


class SampleRequest(Viewpoint):
    window: Window = Window()


class SceneRequest(Viewpoint, Shown):
    last: int = Field(5000, ge=1, le=100_000)
    describe: bool = False


@router.get("/revision")
async def get_revision(stream: StreamOrFleetArg) -> Response:
    """Marks that change when the stream is made anew, when points are erased, and at any change."""

    def read(state: StreamState) -> dict[str, Any]:
        return {"erasure": state.facts.erased_at, "revision": str(stream.replica.cursor)}

    return reply({"incarnation": stream.ref.incarnation, **await stream.view(read)})


@router.post("/sample")
async def get_sample(asked: SampleRequest, stream: StreamArg) -> Response:
    """Evenly spaced points of a window, for the plot of a batch job."""
    labeller = await Labeller.of(stream)
    sample = await thinned(await open_window(stream, asked.window), labeller)

    def answer() -> bytes:
        canvas = Canvas(labeller, sample, asked)
        return encode({"points": canvas.points(sample), **canvas.about})

    return reply(await asyncio.to_thread(answer))


@router.get("/weights")
async def get_weights(
    stream: StreamArg,
    seconds: Annotated[float | None, Query(gt=0)] = None,
    cluster: Annotated[int | None, Query(ge=0, le=2**53)] = None,
) -> Response:
    """The history, or its last `seconds`, as a few bands of which `cluster` is one."""
    frames, names = await stream.view(
        lambda s: (list(s.observers.history.frames), dict(s.facts.names[MAIN]))
    )
    if seconds:  # with the frame that was in force when they began
        frames = frames[max(sum(f.time < frames[-1].time - seconds for f in frames) - 1, 0) :]
    return reply(await asyncio.to_thread(lambda: encode(past.weights(frames, names, cluster))))


@router.post("/scene")
async def get_scene(asked: SceneRequest, stream: StreamArg) -> Response:
    """One frame of the live view."""
    model, labeller, names, frame = clustering = await clustering_of(stream, asked)
    if not labeller.models:
        raise NoModels
    news = await stream.view(News.of, refresh=model != MAIN)
    stored = await open_range(stream, Window())
    window = clustering.labelled(stored)
    recent = _last(window, min(asked.last, DRAWN_VALUES // len(labeller.layout.features)))
    sample = await thinned(recent, labeller)
    odd = Rows.join([labeller.nothing().rows, *await stored.at(news.seqs)])

    def draw() -> dict[str, Any]:
        canvas, members = Canvas(labeller, sample, asked), labeller.label(sample)
        if asked.islands is not None:
            canvas.lay_out(members, [Island(*island) for island in asked.islands])
        drawn = _drawn(canvas, labeller, members, names)
        return canvas.about | drawn | news.drawn(canvas, labeller.label(odd))

    scene = await asyncio.to_thread(draw)
    scene |= {
        "model": model,
        "models": [(name, each.title) for name, each in MODELS.items()],
        "moment": frame and {"seen": frame.seen, "time": frame.time},
        "window": recent.extent,
    }
    if asked.describe:
        # Past centres can label only the points of their own time.
        scene["portraits"] = await portraits(
            recent if frame else stored, labeller, scene["caption"]
        )
    return reply(await asyncio.to_thread(encode, scene))


def _last(window: OpenWindow, count: int) -> OpenWindow:
    parts = [part for part in window.parts[-READ_SEGMENTS:] if part.to > window.to - count]
    first = max(window.first, window.to - count, *(part.first for part in parts[:1]))
    return replace(window, first=first, parts=parts)


def _drawn(
    canvas: Canvas, labeller: Labeller, members: Members, names: dict[int, str]
) -> dict[str, Any]:
    assert labeller.models
    models, stage = labeller.models, labeller.models.preprocessor
    clusters, places = models[labeller.model].clusters(), canvas.clusters()
    micro = models.main.micro_clusters() if labeller.model == MAIN else None
    spelt = stage.width <= SPELT_OUT_FEATURES and stage.metric != "cosine"
    outlines = _outlines(clusters, micro) if stage.metric == "haversine" else {}
    return {
        "ready": models[labeller.model].ready,
        "points": canvas.points(members.rows, members.cluster) | {"cluster": members.cluster},
        "clusters": [
            cluster._asdict()
            | {
                "name": names.get(cluster.id),
                "center": cluster.center if spelt else None,
                "outline": outlines.get(cluster.id),
                "x": float(x),
                "y": float(y),
            }
            for cluster, x, y in zip(clusters, places["x"], places["y"], strict=True)
        ],
        "micro": _micro_clusters(canvas, micro)
        if micro and "islands" not in canvas.about
        else None,
    }


def _micro_clusters(canvas: Canvas, micro: MicroClusters) -> dict[str, Any]:
    kept = {name: getattr(micro, name) for name in ("cluster", "weight", "radius", "potential")}
    return kept | canvas.centres(micro.center)


def _outlines(clusters: list[Cluster], micro: MicroClusters | None) -> dict[int, Any]:
    """By id, the geometry that `GET /clusters` gives as GeoJSON."""
    features = geojson.collection({"clusters": [c._asdict() for c in clusters]}, micro)["features"]
    return {
        f["properties"]["id"]: f["geometry"]
        for f in features
        if f["properties"]["kind"] == "outline"
    }
