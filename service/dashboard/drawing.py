"""Stored points as a plot needs them: a bounded sample, two coordinates and a caption each."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from service.dashboard.projection import Plane, steady_plane
from service.streams.read.members import Labeller
from service.streams.read.sample import GOLDEN
from service.streams.read.windows import OpenWindow, Rows
from shoal import limits
from shoal.errors import InvalidRequest
from shoal.points.batch import Batch
from shoal.points.json_rows import as_text
from shoal.points.table import Floats
from stream_algos import MAX_MAGNITUDE
from stream_algos.schema import Frozen

DRAWN_POINTS = 5000
DRAWN_VALUES = 2_000_000
CAPTION_LENGTH = 160
ARRIVAL = -1
"""The axis that shows seq, in place of a feature."""

_Axis = Annotated[int, Field(ge=ARRIVAL, lt=limits.DIMENSIONS)]
_Vector = Annotated[
    list[Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]],
    Field(max_length=limits.DIMENSIONS),
]


class Viewpoint(Frozen):
    """Two features by position or, with no `axes`, the principal plane.

    The page sends back the plane that it was given, so any replica can keep the view steady.
    """

    axes: tuple[_Axis, _Axis] | None = None
    plane: tuple[_Vector, _Vector, _Vector] | None = None  # the origin and the two axes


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


@dataclass
class Canvas:
    """Places a stream's points and centres, as seen from one viewpoint."""

    labeller: Labeller
    sample: Rows
    viewpoint: Viewpoint

    def __post_init__(self) -> None:
        width, asked = len(self.labeller.layout.features), self.viewpoint
        self._caption, self._prose = _wordiest(self.sample.batch)
        self._plane: Plane | None = None
        self.about: dict[str, Any] = {"prose": self._prose}
        if not (self.labeller.models and len(self.sample.seq)):
            return
        if max(asked.axes or (1,)) >= width:
            raise InvalidRequest(f"That view needs more features than the stream's {width}.")
        if asked.axes is None:
            fits = asked.plane and all(len(vector) == width for vector in asked.plane)
            given = np.array(asked.plane) if fits else None
            old = None if given is None else Plane(given[0], given[1:])
            scaling = self.labeller.models.preprocessor.scaling
            self._plane, self.about["share"] = steady_plane(
                self._features(self.sample), np.ones(width) if scaling is None else scaling, old
            )
            if self._plane is not old:
                self.about["plane"] = np.vstack(self._plane)

    def points(self, rows: Rows) -> dict[str, Any]:
        cells = rows.batch.attributes.get(self._caption or "")
        name = "" if self._prose else f"{self._caption}: "
        captions = cells and [
            None if cell is None else f"{name}{as_text(cell)}"[:CAPTION_LENGTH] for cell in cells
        ]
        return {"seq": rows.seq, "caption": captions, **self._place(self._features(rows), rows.seq)}

    def centres(self, centres: Floats) -> dict[str, Any]:
        """Along the arrival axis, a centre is where the newest point is."""
        return self._place(centres, np.full(len(centres), self.sample.seq.max(initial=0)))

    def _features(self, rows: Rows) -> Floats:
        if not (models := self.labeller.models):
            return rows.batch.features
        stage = models.preprocessor
        # Under cosine the centres are means of directions, so the points are drawn as directions.
        return (stage.transform if stage.metric == "cosine" else stage.fill)(rows.batch.features)

    def _place(self, features: Floats, seq: Any) -> dict[str, Any]:
        if not (features.size and len(self.sample.seq)):
            return {"x": [], "y": []}
        if self._plane:
            x, y = self._plane.project(features).T
        else:
            x, y = (seq if i == ARRIVAL else features[:, i] for i in self.viewpoint.axes or ())
        return {"x": x, "y": y}


def _wordiest(batch: Batch) -> tuple[str | None, bool]:
    """The attribute with the most words, then letters, and whether it holds phrases."""

    def wordiness(name: str) -> tuple[int, int]:
        texts = [cell for cell in batch.attributes[name][-100:] if type(cell) is str]
        return sum(text.count(" ") for text in texts), sum(map(len, texts))

    best = max(batch.attributes, key=wordiness, default=None)
    return best, best is not None and wordiness(best)[0] > 0
