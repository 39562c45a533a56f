"""A window's points with their current cluster: in order, by cluster, or the most central."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from service.export import Columns, columns_of
from service.models import MAIN
from service.streams.fold.models import Models
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.log.entries import AttributeType
from service.streams.read.windows import OpenWindow, Rows
from shoal.errors import InvalidRequest, NotFound, quoted
from shoal.points.batch import Batch, Integers
from shoal.points.layout import Layout
from shoal.points.table import Names


class ClusterNotFound(NotFound):
    code = "cluster_not_found"

    def __init__(self, cluster: int) -> None:
        super().__init__(f"This stream has no cluster {cluster} now. GET /clusters lists them.")


class Members(NamedTuple):
    rows: Rows
    cluster: Integers

    def take(self, rows: Integers) -> "Members":
        return Members(self.rows.take(rows), self.cluster[rows])

    @staticmethod
    def join(parts: "list[Members]") -> "Members":
        return Members(
            Rows.join([p.rows for p in parts]), np.concatenate([p.cluster for p in parts])
        )


@dataclass(frozen=True)
class Labeller:
    """A copy of what labels and names a stream's points, so a long export agrees with itself."""

    models: Models | None  # with only `model` in it
    model: str
    layout: Layout
    attributes: dict[str, AttributeType]
    weight: str | None

    @classmethod
    async def of(cls, stream: LiveStream, model: str = MAIN) -> "Labeller":
        await stream.reserve()
        return await stream.view(lambda state: cls.copy(state, model), refresh=True, model=model)

    @classmethod
    def copy(cls, state: StreamState, model: str) -> "Labeller":
        """The caller has called `LiveStream.reserve`."""
        return cls(
            state.models.copy_of(model) if state.models else None,
            model,
            state.facts.layout or Layout(()),
            dict(state.facts.attributes),
            state.settings.columns.get("weight"),
        )

    def label(self, rows: Rows) -> Members:
        if self.models is None:
            return Members(rows, np.full(len(rows.seq), -1))
        return Members(rows, self.models.assign(rows.batch.features)[0])

    def nothing(self) -> Members:
        batch = Batch(np.empty((0, len(self.layout.features))), np.empty(0), np.empty(0))
        return Members(Rows(np.empty(0, np.int64), batch), np.empty(0, np.int64))

    def columns(self, members: Members, fields: list[str] | None = None, **more: Any) -> Columns:
        (seq, batch), cluster = members
        first: Columns = {"seq": seq, "cluster": cluster, **more}
        columns = columns_of(batch, self.layout, list(self.attributes), self.weight, first)
        if not fields:
            return columns
        names = Names(columns)
        if unknown := [name for name in fields if names.find(name) is None]:
            raise InvalidRequest(
                f"The points have no field {quoted(unknown[0])}. They have: "
                f"{', '.join(list(columns)[:30])}."
            )
        return {name: columns[name] for name in filter(None, map(names.find, fields))}

    def types(self) -> dict[str, str]:
        """The type of each attribute, under the name of its column."""
        names = [n for n, cells in self.columns(self.nothing()).items() if isinstance(cells, list)]
        return dict(zip(names, self.attributes.values(), strict=True))

    async def in_order(
        self, window: OpenWindow, cluster: int | None, start: int, limit: int | None
    ) -> AsyncIterator[Members]:
        async for rows in window.rows(start):
            members = await asyncio.to_thread(self.label, rows)
            if cluster is not None:
                members = members.take(np.flatnonzero(members.cluster == cluster))
            if limit is not None:
                if len(members.cluster) >= limit:
                    yield members.take(np.arange(limit))
                    return
                limit -= len(members.cluster)
            yield members

    async def central(self, window: OpenWindow, cluster: int, limit: int) -> AsyncIterator[Members]:
        """The members nearest to the cluster's centre, nearest first."""
        if not self.models:
            raise ClusterNotFound(cluster)
        models = self.models
        centers = {found.id: found.center for found in models[self.model].clusters()}
        if (center := centers.get(cluster)) is None:
            raise ClusterNotFound(cluster)

        def nearest(candidates: list[Members]) -> Members:
            members = Members.join(candidates)
            if not len(members.cluster):
                return members
            distance = models.preprocessor.distance(members.rows.batch.features, center)
            return members.take(np.argsort(distance, kind="stable")[:limit])

        best = self.nothing()
        async for members in self.in_order(window, cluster, 0, None):
            best = await asyncio.to_thread(nearest, [best, members])
        yield best
