"""A stream's clusters now and in the past, their names, and the micro-clusters beneath them."""

import asyncio
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field

from service import geojson
from service.api import schemas
from service.api.context import StreamArg, encode, reply, reply_with_rows
from service.export import Columns
from service.models import MAIN
from service.settings import ModelName
from service.streams.fold.history import Frame
from service.streams.fold.state import StreamState
from service.streams.log.entries import Rename
from service.streams.read.descriptions import describe_clusters
from service.streams.read.frames import frame_at, frames_between
from service.streams.read.members import ClusterNotFound, Labeller
from shoal import limits
from shoal.errors import InvalidRequest, ShoalError
from stream_algos import Cluster, MicroClusters
from stream_algos.schema import Frozen

router = APIRouter(prefix="/v1/streams/{name}", tags=["clusters"])

ModelArg = Annotated[ModelName, Query(description="Which online model's clusters.")]


class NotPlaces(ShoalError):
    status, code = 406, "not_acceptable"


class Naming(Frozen):
    name: str | None = Field(max_length=limits.NAME_LENGTH, description="Null removes the name.")


@router.get(
    "/clusters",
    response_model=schemas.Clusters,
    responses={200: {"content": {geojson.MEDIA_TYPE: {"schema": {"type": "object"}}}}},
)
async def get_clusters(
    request: Request,
    stream: StreamArg,
    model: ModelArg = MAIN,
    describe: Annotated[bool, Query(description="Adds what sets each cluster apart.")] = False,
    at: Annotated[str | None, Query(description="A time: the clusters as they were.")] = None,
) -> Response:
    """The clusters, covering every acknowledged point. Centres are in the points' own units."""
    if at is not None and (describe or model != MAIN):
        raise InvalidRequest(f"at takes neither describe nor a model other than {MAIN}.")
    as_map = geojson.MEDIA_TYPE in request.headers.get("accept", "")

    def read(state: StreamState) -> tuple[dict[str, Any], Labeller | None, MicroClusters | None]:
        models = state.online()
        if as_map and models and models.preprocessor.metric != "haversine":
            raise NotPlaces(
                f"GeoJSON is for haversine streams, and this is {models.preprocessor.metric}."
            )
        answer = _current(state, model) if at is None else _past(state, frame_at(state, at))
        outlined = as_map and model == MAIN and at is None
        micro = models.main.micro_clusters() if models and outlined else None
        return answer, Labeller.copy(state, model) if describe else None, micro

    if describe:
        await stream.reserve()
    answer, labeller, micro = await stream.view(read, refresh=True, model=model)
    if labeller:
        descriptions = await describe_clusters(stream, labeller)
        for cluster in answer["clusters"]:
            cluster["description"] = descriptions[cluster["id"]]
    if as_map:
        body = await asyncio.to_thread(lambda: encode(geojson.collection(answer, micro)))
        return Response(body, media_type=geojson.MEDIA_TYPE)
    return reply(await asyncio.to_thread(encode, answer))


@router.get("/history", response_model=schemas.History)
async def get_history(
    stream: StreamArg,
    since: Annotated[str | None, Query(description="The earliest time.")] = None,
    until: Annotated[str | None, Query(description="The time after the latest.")] = None,
) -> Response:
    """Each cluster's weight in frames of the past, which are fewer the older they are."""
    frames, names = await stream.view(
        lambda s: (frames_between(s, since, until), dict(s.facts.names[MAIN])), refresh=True
    )

    def record(frame: Frame) -> dict[str, Any]:
        known = names | frame.names
        found = [
            {"id": c.id, "name": known.get(c.id), "weight": c.weight} for c in frame.clusters()
        ]
        return {"seq": frame.seen - 1, "time": frame.time, "clusters": found}

    return reply(await asyncio.to_thread(lambda: encode({"frames": list(map(record, frames))})))


@router.patch("/clusters/{id}", response_model=schemas.Cluster)
async def name_cluster(
    cluster: Annotated[int, Path(alias="id")],
    naming: Naming,
    stream: StreamArg,
    model: ModelArg = MAIN,
) -> Response:
    """Name a cluster. The name follows its id, and its points are no longer outliers."""
    found: dict[str, Any] = {}

    def decide(state: StreamState) -> Rename:
        found.update(next((c for c in _clusters(state, model) if c["id"] == cluster), {}))
        if not found:
            raise ClusterNotFound(cluster)
        return Rename(model, cluster, naming.name or None)

    await stream.record(decide)
    return reply(found | {"name": naming.name or None})


@router.get("/tree", response_model=schemas.Tree)
async def get_tree(stream: StreamArg) -> Response:
    """The nested groups: those above the current clusters, the clusters, and their parts."""

    def answer(state: StreamState) -> dict[str, Any]:
        models, names = state.online(), state.facts.names[MAIN]
        branches = [
            branch._asdict()
            | {"name": None if branch.cluster is None else names.get(branch.cluster)}
            for branch in (models.main.tree() if models else [])
        ]
        return {"seen": state.facts.seen, "features": state.features, "branches": branches}

    await stream.reserve()
    return reply(await asyncio.to_thread(encode, await stream.view(answer, refresh=True)))


@router.get("/micro-clusters", response_model=schemas.MicroClusters)
async def get_micro_clusters(
    stream: StreamArg,
    sums: Annotated[bool, Query(description="False leaves out cf1 and cf2.")] = True,
) -> Response:
    """DenStream's summaries of the stream, and the cluster that each belongs to."""

    def answer(state: StreamState) -> tuple[dict[str, Any], Columns]:
        columns, epsilon = {}, state.settings.params_of(MAIN).get("epsilon")
        if models := state.online():
            epsilon, columns = models.main.epsilon, models.main.micro_clusters()._asdict()
            columns["kind"] = np.where(columns.pop("potential"), "potential", "outlier")
            if not sums:
                del columns["cf1"], columns["cf2"]
        return {"seen": state.facts.seen, "features": state.features, "epsilon": epsilon}, columns

    await stream.reserve()
    about, columns = await stream.view(answer, refresh=True)
    return await reply_with_rows(about, "micro_clusters", columns)


def _current(state: StreamState, model: str) -> dict[str, Any]:
    models = state.online()
    return {
        "seen": state.facts.seen,
        "features": state.features,
        "status": "ready" if models and models[model].ready else "warming_up",
        "stale": state.stale(model),
        "clusters": _clusters(state, model),
    }


def _past(state: StreamState, frame: Frame) -> dict[str, Any]:
    """A cluster that had no name then has the one that it has now."""
    clusters = _named(frame.clusters(), state.facts.names[MAIN] | frame.names)
    about = {"seen": frame.seen, "time": frame.time, "features": state.features}
    return about | {"status": "ready", "stale": False, "clusters": clusters}


def _clusters(state: StreamState, model: str) -> list[dict[str, Any]]:
    models = state.online()
    return _named(models[model].clusters() if models else [], state.facts.names[model])


def _named(clusters: list[Cluster], names: dict[int, str]) -> list[dict[str, Any]]:
    return [{"id": c.id, "name": names.get(c.id), **c._asdict()} for c in clusters]
