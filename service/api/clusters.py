"""A stream's current clusters, their names, and the micro-clusters beneath them."""

import asyncio
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from service.api import schemas
from service.api.context import StreamArg, encode, reply, reply_with_rows
from service.export import Columns
from service.models import MAIN
from service.settings import ModelName
from service.streams.fold.state import StreamState
from service.streams.log.entries import Rename
from service.streams.read.descriptions import describe_clusters
from service.streams.read.members import ClusterNotFound, Labeller
from shoal import limits
from stream_algos.schema import Frozen

router = APIRouter(prefix="/v1/streams/{name}", tags=["clusters"])

ModelArg = Annotated[ModelName, Query(description="Which online model's clusters.")]


class Naming(Frozen):
    name: str | None = Field(max_length=limits.NAME_LENGTH, description="Null removes the name.")


@router.get("/clusters", response_model=schemas.Clusters)
async def get_clusters(
    stream: StreamArg,
    model: ModelArg = MAIN,
    describe: Annotated[bool, Query(description="Adds what sets each cluster apart.")] = False,
) -> Response:
    """The clusters, covering every acknowledged point. Centres are in the points' own units."""

    def current(state: StreamState) -> dict[str, Any]:
        models = state.online()
        return {
            "seen": state.facts.seen,
            "features": state.features,
            "status": "ready" if models and models[model].ready else "warming_up",
            "stale": state.stale(model),
            "clusters": _clusters(state, model),
        }

    if not describe:
        return reply(await stream.view(lambda s: encode(current(s)), refresh=True, model=model))
    await stream.reserve()
    answer, labeller = await stream.view(
        lambda s: (current(s), Labeller.copy(s, model)), refresh=True, model=model
    )
    descriptions = await describe_clusters(stream, labeller)
    for cluster in answer["clusters"]:
        cluster["description"] = descriptions[cluster["id"]]
    return reply(await asyncio.to_thread(encode, answer))


@router.patch("/clusters/{id}", response_model=schemas.Cluster)
async def name_cluster(
    cluster: Annotated[int, Path(alias="id")],
    naming: Naming,
    stream: StreamArg,
    model: ModelArg = MAIN,
) -> Response:
    """Name a cluster. The name follows its id."""
    found: dict[str, Any] = {}

    def decide(state: StreamState) -> Rename:
        found.update(next((c for c in _clusters(state, model) if c["id"] == cluster), {}))
        if not found:
            raise ClusterNotFound(cluster)
        return Rename(model, cluster, naming.name or None)

    await stream.record(decide)
    return reply(found | {"name": naming.name or None})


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


def _clusters(state: StreamState, model: str) -> list[dict[str, Any]]:
    models, names = state.online(), state.facts.names[model]
    clusters = models[model].clusters() if models else []
    return [{"id": c.id, "name": names.get(c.id), **c._asdict()} for c in clusters]
