"""What both online models share: input, the clock, scaling and storage."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_algos.cluster_features import CFTable, dump_table, load_table, new_table, settle, size
from stream_algos.params import Metric, Scale, StreamParams
from stream_algos.preprocess.scaling import Scaler
from stream_algos.preprocess.sphere import embed, length_to_user, to_user
from stream_algos.serialization import DamagedState, UnknownFormat, pack, require, unpack
from stream_algos.validation import (
    ABSENT,
    Floats,
    Ints,
    by_name,
    check_points,
    check_times,
    check_weights,
    pack_row,
)

FORMAT = 1
"""The version of the models' stored layout."""

Point = Mapping[Any, float] | ArrayLike


class Cluster(NamedTuple):
    """A cluster in the user's units. Its radius is the weighted RMS distance to its centre."""

    id: int
    center: Floats
    weight: float
    radius: float


class OnlineModel(ABC):
    """A deterministic fold over points. One thread may learn, or any number may read."""

    params: Any

    def __init__(
        self, half_life: float | None, metric: Metric, scale: Scale, features: Iterable[str] | None
    ) -> None:
        self.stream = StreamParams.model_validate(
            {"half_life": half_life, "metric": metric, "scale": scale, "features": features}
        )
        self._metric = metric
        self._names = self.stream.features
        self._width = len(self._names or ())
        self._keys: list[Any] | None = None
        self._timed = False
        self._seen = 0
        self._scaler: Scaler | None = None
        self._table: CFTable = new_table(0, 1)

    @property
    def seen(self) -> int:
        """The number of points learnt."""
        return self._seen

    @property
    def features(self) -> tuple[str, ...] | None:
        """The column names, as given or as first seen."""
        return self._names

    @property
    def scaling(self) -> Floats | None:
        """Each feature's factor in the distance, or None when nothing is scaled."""
        return self._table.gain.copy() if self._scaler and self._scaler.active else None

    @property
    def nbytes(self) -> int:
        """Roughly the memory that the model holds."""
        scaler = self._scaler.dump().values() if self._scaler else ()
        return 4096 + sum(array.nbytes for array in (*self._table, *scaler))

    @abstractmethod
    def learn(
        self,
        X: Any,
        sample_weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
        *,
        labels: bool = True,
    ) -> Any:
        """Learn a batch and label it."""

    def partial_fit(
        self,
        X: Any,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Self:
        """Learn the rows of `X` (n, d) in order. Nothing is learnt if any row is refused.

        `y` is ignored, as by every clusterer in scikit-learn.
        """
        self.learn(X, sample_weight, time, labels=False)
        return self

    def learn_one(self, x: Point, w: float | None = None, time: float | None = None) -> None:
        """Learn one point: a dict of features, or a sequence."""
        if self._names is None and not self._seen and isinstance(x, Mapping):
            self._learn_first_named([str(name) for name in x], pack_row(x.values()), w, time)
        else:
            self.learn(self._one_row(x), w, time, labels=False)

    def distance(self, X: Any, center: ArrayLike) -> Floats:
        """Each row's distance to a point as the model measures it: scaled, or on the sphere."""
        steps = self._read(X) - embed(np.array([center], np.float64), self._metric)
        return length_to_user(np.linalg.norm(steps * self._table.gain, axis=1), self._metric)

    def set_half_life(self, value: float | None) -> None:
        """Fade at another rate from now on. The unit stays the same."""
        self.stream = StreamParams.model_validate({**dict(self.stream), "half_life": value})
        settle(self._table)
        self._configure()

    def to_bytes(self) -> bytes:
        """The whole state, from which `from_bytes` continues bit for bit."""
        meta, arrays = self._dump()
        meta |= {
            "model": type(self).__name__,
            "format": FORMAT,
            "stream": dict(self.stream),
            "params": dict(self.params),
            "names": self._names,
            "width": self._width,
            "timed": self._timed,
        }
        return pack(meta, dump_table(self._table) | arrays | self._dump_scaler())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Rebuild a model. Raises DamagedState or UnknownFormat."""
        meta, arrays = unpack(data)
        if meta.get("model") != cls.__name__:
            raise DamagedState(f"the state is not that of a {cls.__name__}")
        if meta.get("format") != FORMAT:
            raise UnknownFormat(f"the model's format is not {FORMAT}, which this Shoal reads")
        try:
            model = cls(**meta["stream"], **meta["params"])
            model._restore(meta, arrays)
        except DamagedState:
            raise
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise DamagedState(f"the state is malformed: {error!r}") from error
        return model

    def _restore(self, meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        names = StreamParams(features=meta["names"]).features
        width, d = meta["width"], len(arrays["gain"])
        table = load_table(arrays, d, self._most_cells())
        if seen := int(table.state["seen"][0]):
            require(type(width) is int and width > 0 and len(names or ()) in (0, width), "features")
            require((width, d) == (2, 3) if self._metric == "haversine" else width == d, "features")
            self._names, self._seen = names, seen
            self._begin(width, d, bool(meta["timed"]))
            self._table = table
            self._configure()
            if self._scaler:
                self._scaler.load(arrays)
            self._load(meta, arrays)

    def _dump_scaler(self) -> dict[str, NDArray[Any]]:
        return self._scaler.dump() if self._scaler else {}

    def _learn_first_named(self, names: list[str], X: Any, weight: Any, time: Any) -> None:
        self._names = StreamParams(features=tuple(names)).features
        try:
            self.learn(X, weight, time, labels=False)
        finally:
            if not self._seen:
                self._names = None

    def _one_row(self, x: Point) -> Any:
        if type(x) is np.ndarray:
            return x[None]
        if type(x) is not dict and not isinstance(x, Mapping):
            return [x]
        keys = [*x]
        if keys != self._keys:
            values = by_name(x, self._names) if self._names else list(x.values())
            if tuple(map(str, keys)) == self._names:
                self._keys = keys  # later points with these keys in this order need no look-up
            return pack_row(values)
        return pack_row(x.values())

    def _read(self, X: Any) -> Floats:
        """Check points against the metric and the model's features, and embed them."""
        if type(X) is not np.ndarray and self._names and hasattr(X, "columns"):
            X = X[by_name({name: name for name in X.columns}, self._names)]
        rows = check_points(X, self._metric)
        if rows.shape[1] != self._width and self._width:
            raise ValueError(f"points must have {self._width} features, not {rows.shape[1]}")
        return embed(rows, self._metric)

    def _accept(
        self, X: Any, sample_weight: ArrayLike | None, time: ArrayLike | None
    ) -> tuple[Floats, Floats, Floats]:
        """Check a batch that is to be learnt. The first one fixes the features and the clock."""
        rows = self._read(X)
        if sample_weight is None and time is None and self._seen and not self._timed:
            return rows, ABSENT, ABSENT
        weights, times = check_weights(sample_weight, len(rows)), check_times(time, len(rows))
        if not self._seen and len(rows):
            if self._names is None and hasattr(X, "columns"):
                self._names = StreamParams(features=tuple(map(str, X.columns))).features
            d = rows.shape[1]
            self._begin(2 if self._metric == "haversine" else d, d, time is not None)
        elif self._timed is (time is None) and len(rows):
            first = "had a time, so all need one" if self._timed else "had no time, so none may"
            raise ValueError(f"the model's first point {first}")
        return rows, weights, times

    def _begin(self, width: int, d: int, timed: bool) -> None:
        self._width, self._timed = width, timed
        self._table = new_table(0, d)
        self._configure()
        scale = self.stream.scale
        if scale == "auto" and not (self._names and width > 1 and self._may_scale()):
            scale = "none"
        if scale != "none" and self._metric == "euclidean":
            self._scaler = Scaler(scale, d, self._seen)

    def _stop(self, start: int, n: int, due: int) -> int:
        """The row at which `due` points will have been seen or scaling is due, or else `n`."""
        if self._scaler:
            due = min(due, self._scaler.due(self._seen))
        stop = start + due - self._seen
        return stop if stop < n else n

    def _advance(self, rows: Floats, weights: Floats, start: int, stop: int) -> None:
        """Count rows that a kernel has learnt, and rescale if that is due."""
        before = self._seen
        self._seen += stop - start
        if scaler := self._scaler:
            scaler.observe(rows, weights, start, stop, before)
            if self._seen == scaler.due(before):
                state = self._table.state[0]
                gain = scaler.update(self._seen, state["clock"], state["rate"])
                if not np.array_equal(gain, self._table.gain):
                    self._rescale(gain, scaler.spread())

    def _rescale(self, gain: Floats, spread: Floats) -> None:
        table, n = self._table, size(self._table)
        table.gain[:] = gain
        table.cells["radius2"][:n] = (table.variances[:n] * gain**2).sum(axis=1)

    def _describe(
        self, ids: Ints, centers: Floats, weights: Floats, radii: Floats
    ) -> list[Cluster]:
        places, lengths = to_user(centers, self._metric), length_to_user(radii, self._metric)
        return list(map(Cluster, ids.tolist(), places, weights.tolist(), lengths.tolist()))

    def _may_scale(self) -> bool:
        """Whether `scale="auto"` may standardise named columns."""
        return True

    @abstractmethod
    def _most_cells(self) -> int:
        """The largest number of cells that the table may hold."""

    @abstractmethod
    def _configure(self) -> None:
        """Derive from the settings what the kernels read."""

    @abstractmethod
    def _dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The state that the subclass adds."""

    @abstractmethod
    def _load(self, meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        """Check and take over what `_dump` gave."""
