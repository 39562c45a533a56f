"""Stored points as a plot needs them: a bounded sample, two coordinates and a caption each."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from service.dashboard.captions import best_caption, captions
from service.dashboard.islands import WIDTH, Archipelago, Island, settle
from service.dashboard.projection import Plane, steady_plane
from service.dashboard.space import measured, measured_centres
from service.streams.read.members import Labeller, Members
from service.streams.read.sample import GOLDEN
from service.streams.read.windows import OpenWindow, Rows
from shoal import limits
from shoal.errors import InvalidRequest
from shoal.points.batch import Integers
from shoal.points.table import Floats
from stream_algos import MAX_MAGNITUDE, Cluster
from stream_algos.schema import Frozen

DRAWN_POINTS = 5000
DRAWN_VALUES = 2_000_000
ARRIVAL = -1
"""The axis that shows seq, in place of a feature."""

_Axis = Annotated[int, Field(ge=ARRIVAL, lt=limits.DIMENSIONS)]
_Vector = Annotated[
    list[Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]],
    Field(max_length=limits.DIMENSIONS),
]
_Length = Annotated[float, Field(ge=0, le=WIDTH)]


class Viewpoint(Frozen):
    """Two features by position or, with no `axes`, the principal plane or `islands`.

    The page sends back the plane and islands that it was given, so
    any replica can keep the view steady.
    """

    axes: tuple[_Axis, _Axis] | None = None
    plane: tuple[_Vector, _Vector, _Vector] | None = None  # the origin and the two axes
    islands: list[tuple[int, _Length, _Length, _Length]] | None = Field(None, max_length=100_000)
    caption: str | None = None  # an attribute, or null for the most telling one


async def thinned(window: OpenWindow, labeller: Labeller) -> Rows:
    """An even spread of points, chosen by seq so that a moving window keeps the same ones.

    A fixed stride would miss whole sources that take turns. Steps of the golden ratio do not.
    """
    most = min(DRAWN_POINTS, DRAWN_VALUES // max(len(labeller.layout.features), 1))
    parts, count = [labeller.nothing().rows], 0  # a span of time may leave out most of its range

    def kept(rows: Rows) -> Rows:
        return rows.where(rows.seq * GOLDEN % 1 * count < most)

    async for rows in window.rows():
        count += len(rows.seq)
        parts.append(kept(rows))
        if sum(len(part.seq) for part in parts) > 2 * most:
            parts = [kept(Rows.join(parts))]
    return kept(Rows.join(parts))


class Canvas:
    """Places a stream's points and centres, as seen from one viewpoint.

    `about` is what the page must know of the view.
    """

    def __init__(self, labeller: Labeller, sample: Rows, viewpoint: Viewpoint) -> None:
        self._labeller, self._axes = labeller, viewpoint.axes
        self._stage = stage = labeller.models.preprocessor if labeller.models else None
        self._newest = sample.seq.max(initial=0)
        self._plane: Plane | None = None
        self._islands: Archipelago | None = None
        self._caption, telling = viewpoint.caption, True
        if self._caption is None:
            points = measured(stage, sample.batch.features) if stage else None
            self._caption, telling = best_caption(sample.batch.attributes, points)
        self.about: dict[str, Any] = {"caption": self._caption, "telling": telling}
        width = len(labeller.layout.features)
        if stage and max(self._axes or (1,)) >= width:
            raise InvalidRequest(f"That view needs more features than the stream's {width}.")
        if stage and self._axes is None:
            self._choose_plane(sample, viewpoint)

    def lay_out(self, members: Members, old: list[Island]) -> None:
        """From now on, draw the clusters as islands, if there are any."""
        clusters, stage = self._clusters(), self._stage
        if not (clusters and stage and self._plane) or stage.metric == "haversine":
            return
        ids, centres, weights, _ = zip(*clusters, strict=True)
        means = measured_centres(stage, np.array(centres))
        self.about["islands"] = islands = settle(ids, means, np.array(weights), old)
        points = measured(stage, members.rows.batch.features)
        axes = self._plane.axes / stage.gain
        self._islands = Archipelago(islands, means, axes, points, members.cluster)

    def points(self, rows: Rows, labels: Integers | None = None) -> dict[str, Any]:
        """On islands, the rows need their labels."""
        if self._islands and self._stage and labels is not None:
            x, y = self._islands.place(measured(self._stage, rows.batch.features), labels).T
            place = {"x": x.round(3), "y": y.round(3)}
        else:
            place = self._place(self._features(rows), rows.seq)
        return {"seq": rows.seq, "caption": captions(self._caption, rows.batch.attributes), **place}

    def centres(self, centres: Floats) -> dict[str, Any]:
        """Along the arrival axis, a centre is where the newest point is."""
        return self._place(centres, np.full(len(centres), self._newest))

    def clusters(self) -> dict[str, Any]:
        """The places of the labeller's clusters."""
        if islands := self.about.get("islands"):
            return {"x": [i.x for i in islands], "y": [i.y for i in islands]}
        return self.centres(np.array([cluster.center for cluster in self._clusters()]))

    def _clusters(self) -> list[Cluster]:
        models = self._labeller.models
        return models[self._labeller.model].clusters() if models else []

    def _choose_plane(self, sample: Rows, asked: Viewpoint) -> None:
        """Where no point is stored, as far back in time, the centres must do."""
        assert self._stage
        width, scaling = self._stage.width, self._stage.scaling
        points = self._features(sample)
        if not len(points):
            points = np.array([c.center for c in self._clusters()] or np.zeros((1, width)), float)
        fits = asked.plane and all(len(vector) == width for vector in asked.plane)
        given = np.array(asked.plane) if fits else None
        old = None if given is None else Plane(given[0], given[1:])
        self._plane, self.about["share"] = steady_plane(
            points, np.ones(width) if scaling is None else scaling, old
        )
        if self._plane is not old:
            self.about["plane"] = np.vstack(self._plane)

    def _features(self, rows: Rows) -> Floats:
        if not (stage := self._stage):
            return rows.batch.features
        # Under cosine the centres are means of directions, so the points are drawn as directions.
        return (stage.transform if stage.metric == "cosine" else stage.fill)(rows.batch.features)

    def _place(self, features: Floats, seq: Any) -> dict[str, Any]:
        if not features.size:
            return {"x": [], "y": []}
        if self._plane:
            x, y = self._plane.project(features).T
        else:
            x, y = (seq if i == ARRIVAL else features[:, i] for i in self._axes or ())
        return {"x": x, "y": y}
