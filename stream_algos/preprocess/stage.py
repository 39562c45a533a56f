"""The one stage in front of the models: check, follow the clock, fill gaps, embed, scale.

It depends on the points and the stream's settings alone, never on a model. So models that share
one end with the same bits as models that each have their own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from stream_algos.erased import Erased
from stream_algos.params import StreamParams
from stream_algos.preprocess.clock import JUDGE, NOW, SHIFT, follow_times, start_clock
from stream_algos.preprocess.filling import Filler, first_values
from stream_algos.preprocess.scaling import Scaler
from stream_algos.preprocess.sphere import embed, length_to_user
from stream_algos.serialization import State, require, restore
from stream_algos.validation import (
    ABSENT,
    Floats,
    by_name,
    check_points,
    check_times,
    check_weights,
)


class SpaceChange(NamedTuple):
    """Distances are measured in another way once `seen` points have been learnt."""

    seen: int
    gain: Floats  # (d,): each feature's new factor in the distance
    ratio: float  # a typical distance after the change, over the same one before it


class Prepared(msgspec.Struct, gc=False):
    """A batch as the models take it. Rows are not multiplied by the gain: distances are."""

    rows: Floats  # (n, d), filled and embedded
    weights: Floats  # (n,), or empty if all are 1
    times: Floats  # (n,), as `clock` believes them plus `shift`, or empty if it counts points
    changes: Sequence[SpaceChange]  # those that fall within the batch or at its end, in order


class Preprocessor:
    """Takes points from the user's coordinates to the space in which the models work.

    The first batch fixes the features, and whether points have times. Where gaps are filled,
    `initial` stands in for features that have had no value; by default, their first in that batch.
    """

    def __init__(self, stream: StreamParams, initial: Sequence[float] = ()) -> None:
        self.stream = stream
        self.metric = stream.metric
        self.names = stream.features
        self.width = len(self.names or ())  # of the user's points; 0 until it is known
        self.timed = False
        self.seen = 0
        self.gain = np.ones(1)  # each embedded feature's factor in the distance
        self._fills = stream.missing != "error"
        self._filler = (
            Filler(stream.missing, np.array(initial)) if self._fills and initial else None
        )
        self._clock = start_clock(0.0)
        self._scaler: Scaler | None = None
        self._due = 0  # the count at which the scaler next updates the gain

    @property
    def scaling(self) -> Floats | None:
        """Each feature's factor in the distance, or None when nothing is scaled."""
        return self.gain.copy() if self._scaler and self._scaler.active else None

    @property
    def clock(self) -> float:
        """The greatest time believed, if points have times."""
        return float(self._clock[NOW])

    @property
    def shift(self) -> float:
        """How far the models' time is ahead of the clock: 0, unless the first point's was wrong."""
        return float(self._clock[SHIFT])

    @property
    def nbytes(self) -> int:
        """Roughly the memory held."""
        return sum(array.nbytes for array in self._arrays().values())

    def learn(
        self, X: Any, sample_weight: ArrayLike | None = None, time: ArrayLike | None = None
    ) -> Prepared:
        """Prepare the rows of `X` (n, d) for learning. Nothing changes if any row is refused."""
        rows, weights, times = self._check(X, self._fills), ABSENT, ABSENT
        n = len(rows)
        if sample_weight is not None or time is not None:
            weights, times = check_weights(sample_weight, n), check_times(time, n)
        if not n:
            return Prepared(embed(rows, self.metric), weights, times, ())
        if not self.seen:
            self._take_first(X, rows, time is not None)
        elif self.timed is (time is None):
            first = "had a time, so all need one" if self.timed else "had no time, so none may"
            raise ValueError(f"the model's first point {first}")
        if self.timed:
            times = self._follow(times)
        if self._filler:
            rows = self._filler.learn(rows, self.seen)
        if self.metric != "euclidean":
            rows = embed(rows, self.metric)
        changes = self._scale(self._scaler, rows, weights, times) if self._scaler else ()
        self.seen += n
        return Prepared(rows, weights, times, changes)

    def transform(self, X: Any) -> Floats:
        """Check, fill and embed rows that are only to be labelled, changing nothing."""
        if self._filler:
            return embed(self._filler.fill(self._check(X, True), self.seen), self.metric)
        return embed(self._check(X, False), self.metric)

    def fill(self, rows: Floats) -> Floats:
        """The rows, still in the user's coordinates, with each gap filled as it would be now."""
        return self._filler.fill(rows, self.seen) if self._filler else rows

    def distance(self, X: Any, center: ArrayLike) -> Floats:
        """Each row's distance to a point as the models measure it: scaled, or on the sphere."""
        steps = self.transform(X) - embed(np.array([center], np.float64), self.metric)
        return length_to_user(np.linalg.norm(steps * self.gain, axis=1), self.metric)

    def set_half_life(self, value: float | None) -> None:
        """Forget old spreads at another rate from now on."""
        self.stream = StreamParams.model_validate({**dict(self.stream), "half_life": value})

    def erase(self, rows: Floats) -> Erased:
        """Forget points, given as they were learnt. Returns them for the models' `erase`."""
        erased = Erased(rows)
        if self._filler:
            self._filler.erase(erased)
        if self._scaler:
            self._scaler.erase(erased, self.seen)
        if self.metric == "euclidean":
            return erased
        return Erased(embed(rows[~np.isnan(rows).any(axis=1)], self.metric))

    def dump(self) -> State:
        """The whole state, from which `load` continues bit for bit."""
        meta = {"names": self.names, "width": self.width, "timed": self.timed, "seen": self.seen}
        return meta | {"stream": dict(self.stream)}, self._arrays()

    @classmethod
    def load(cls, state: State) -> Self:
        """Check and rebuild what `dump` gave."""
        meta, arrays = state
        stage = cls(StreamParams.model_validate(meta["stream"]))
        seen, width, d = meta["seen"], meta["width"], len(arrays["gain"])
        require(type(seen) is int and 0 <= seen < 2**62, "counts")
        if seen:
            stage.seen, stage.names = seen, StreamParams(features=meta["names"]).features
            require(type(width) is int and width > 0, "features")
            require(len(stage.names or ()) in (0, width), "features")
            require((width, d) == (2, 3) if stage.metric == "haversine" else width == d, "features")
            stage._begin(width, bool(meta["timed"]))
            restore(arrays["gain"], stage.gain, "scaling")
            require((stage.gain > 0).all(), "scaling")
            if stage.timed:
                restore(arrays["clock"], stage._clock, "times")
            if stage._scaler:
                stage._scaler.load(arrays)
        if stage._fills and (seen or "last_filled" in arrays):
            width = stage.width or len(arrays["last_filled"])
            stage._filler = Filler(stage.stream.missing, np.zeros(width))
            stage._filler.load(arrays, seen)
        return stage

    def _arrays(self) -> dict[str, Any]:
        filling = self._filler.dump(self.seen) if self._filler else {}
        clock = {"clock": self._clock} if self.timed else {}
        return {"gain": self.gain} | clock | filling | (self._scaler.dump() if self._scaler else {})

    def _follow(self, times: Floats) -> Floats:
        if not self.seen:
            self._clock = start_clock(times[0])
        believed = np.empty(len(times))
        follow_times(self._clock, times, self.stream.half_life or np.inf, believed)
        if shift := self._clock[SHIFT]:
            believed[max(JUDGE - self.seen, 0) :] += shift
        return believed

    def _check(self, X: Any, gaps: bool) -> Floats:
        if type(X) is not np.ndarray and self.names and hasattr(X, "columns"):
            X = X[by_name({name: name for name in X.columns}, self.names)]
        rows = check_points(X, self.metric, gaps)
        if rows.shape[1] != self.width and self.width:
            raise ValueError(f"points must have {self.width} features, not {rows.shape[1]}")
        return rows

    def _take_first(self, X: Any, rows: Floats, timed: bool) -> None:
        names = self.names
        if names is None and hasattr(X, "columns"):
            names = StreamParams(features=tuple(map(str, X.columns))).features
        if self._fills and not self._filler:
            self._filler = Filler(self.stream.missing, first_values(rows))
        self.names = names
        self._begin(rows.shape[1], timed)

    def _begin(self, width: int, timed: bool) -> None:
        self.width, self.timed = width, timed
        self.gain = np.ones(3 if self.metric == "haversine" else width)
        scale = self.stream.scale
        if scale == "auto" and not (self.names and width > 1):
            scale = "none"
        if scale != "none" and self.metric == "euclidean":
            self._scaler, self._due = Scaler(scale, width), Scaler.due(self.seen)

    def _scale(
        self, scaler: Scaler, rows: Floats, weights: Floats, times: Floats
    ) -> list[SpaceChange]:
        """Show the rows to the scaler, stopping at each count at which it gives a new gain."""
        changes: list[SpaceChange] = []
        start, seen, n = 0, self.seen, len(rows)
        while start < n:
            due = self._due
            if seen + n - start < due:
                scaler.observe(rows, weights, times, start, n, seen)
                break
            scaler.observe(rows, weights, times, start, start + due - seen, seen)
            start, seen, self._due = start + due - seen, due, scaler.due(due)
            gain = scaler.update(seen, self.timed, self.stream.half_life)
            if not np.array_equal(gain, self.gain):
                old, new = (float(np.hypot.reduce(scaler.spread() * g)) for g in (self.gain, gain))
                ratio = min(max(new / old, 1e-30), 1e30) if old else 1.0
                changes.append(SpaceChange(seen, gain, ratio))
                self.gain = gain
        return changes
