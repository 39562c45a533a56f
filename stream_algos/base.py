"""What the online models share: a preprocessor in front, a table of summaries, and storage."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_algos import format_1
from stream_algos.cluster_features import (
    CFTable,
    dump_table,
    fade_all,
    index_centers,
    load_table,
    new_table,
    size,
    squared_radii,
)
from stream_algos.params import Metric, Missing, ModelParams, Scale, StreamParams
from stream_algos.preprocess.sphere import length_to_user, to_user
from stream_algos.preprocess.stage import Prepared, Preprocessor, SpaceChange
from stream_algos.serialization import (
    DamagedState,
    State,
    UnknownFormat,
    malformed_is_damaged,
    pack,
    require,
    unpack,
)
from stream_algos.validation import Floats, Ints, by_name, pack_row

FORMAT = 2
"""The version of the models' stored layout."""

Point = Mapping[Any, float] | ArrayLike


class Cluster(NamedTuple):
    """A cluster, with its centre in the user's units.

    Its radius is the weighted RMS distance to its centre, as `OnlineModel.distance` measures it:
    between scaled features if they are scaled, and in metres under haversine.
    """

    id: int
    center: Floats
    weight: float
    radius: float


class OnlineModel(ABC):
    """A deterministic fold over points. One thread may learn, or any number may read.

    A model has a preprocessor of its own, unless `behind` made it.
    """

    params: Any

    def __init__(
        self,
        params: ModelParams,
        half_life: float | None,
        metric: Metric,
        scale: Scale,
        features: Iterable[str] | None,
        missing: Missing,
    ) -> None:
        self.params = params
        scale = "none" if scale == "auto" and params.fixes_unit else scale
        stream = {"half_life": half_life, "metric": metric, "scale": scale, "features": features}
        self.preprocessor = Preprocessor(StreamParams.model_validate(stream | {"missing": missing}))
        self._metric = metric
        self._keys: list[Any] | None = None
        self._seen = 0
        self._table: CFTable = new_table(0, 1)
        self._changes: deque[SpaceChange] = deque()  # still to come in the batch being learnt

    @classmethod
    def behind(cls, preprocessor: Preprocessor, **params: Any) -> Self:
        """A model that shares a new preprocessor. Give it every batch, by `learn_prepared`."""
        model = cls(**dict(preprocessor.stream), **params)
        model.preprocessor = preprocessor
        return model

    @property
    def stream(self) -> StreamParams:
        """The settings that are the stream's, and not the algorithm's."""
        return self.preprocessor.stream

    @property
    def seen(self) -> int:
        """The number of points learnt."""
        return self._seen

    @property
    def features(self) -> tuple[str, ...] | None:
        """The column names, as given or as first seen."""
        return self.preprocessor.names

    @property
    def scaling(self) -> Floats | None:
        """Each feature's factor in the distance, or None when nothing is scaled."""
        return self.preprocessor.scaling

    @property
    def nbytes(self) -> int:
        """Roughly the memory that the model holds, its preprocessor included."""
        return 4096 + sum(array.nbytes for array in self._table) + self.preprocessor.nbytes

    @abstractmethod
    def learn_prepared(
        self, batch: Prepared, refresh: bool, labels: bool
    ) -> tuple[NDArray[Any], ...]:
        """Learn what the preprocessor has just given. Returns columns, the cluster ids first."""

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
        self.learn_prepared(self.preprocessor.learn(X, sample_weight, time), False, False)
        return self

    def learn_one(self, x: Point, w: float | None = None, time: float | None = None) -> None:
        """Learn one point: a dict of features, or a sequence."""
        if not self._seen and self.features is None and isinstance(x, Mapping):
            self._learn_first_named([str(name) for name in x], pack_row(x.values()), w, time)
        else:
            self.learn_prepared(self.preprocessor.learn(self._one_row(x), w, time), False, False)

    def distance(self, X: Any, center: ArrayLike) -> Floats:
        """Each row's distance to a point as the model measures it: scaled, or on the sphere."""
        return self.preprocessor.distance(X, center)

    def set_half_life(self, value: float | None) -> None:
        """Fade at another rate from now on. The unit stays the same."""
        self.preprocessor.set_half_life(value)
        fade_all(self._table)
        self._configure()

    def reconfigure(self, **changes: Any) -> None:
        """Change parameters that `params.live` lists. The clusters that remain keep their ids."""
        before = self.params
        if fixed := changes.keys() - before.live:
            raise ValueError(f"{min(fixed)} cannot change; only {', '.join(before.live)} can")
        self.params = before.model_validate(dict(before) | changes)
        if self.params != before:
            self._configure()
            self._params_changed({name for name, _ in set(self.params) - set(before)})

    def dump(self) -> State:
        """The state apart from the preprocessor's, for `load`."""
        meta, arrays = self._dump()
        return meta | {"params": dict(self.params)}, dump_table(self._table) | arrays

    @classmethod
    def load(cls, preprocessor: Preprocessor, state: State) -> Self:
        """Check and rebuild what `dump` gave, behind the preprocessor as it was then."""
        meta, arrays = state
        model = cls.behind(preprocessor, **meta["params"])
        table = load_table(arrays, preprocessor.gain, model._most_cells())
        require(table.state["seen"][0] == preprocessor.seen, "counts")
        if preprocessor.seen:
            model._table, model._seen = table, preprocessor.seen
            model._configure()
            model._load(meta, arrays)
        return model

    def to_bytes(self) -> bytes:
        """The whole state, from which `from_bytes` continues bit for bit."""
        (meta, arrays), (stage_meta, stage_arrays) = self.dump(), self.preprocessor.dump()
        meta |= {"model": type(self).__name__, "format": FORMAT}
        return pack(meta | stage_meta, arrays | stage_arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Rebuild a model. Raises DamagedState or UnknownFormat."""
        meta, _ = state = unpack(data)
        if meta.get("model") != cls.__name__:
            raise DamagedState(f"the state is not that of a {cls.__name__}")
        if meta.get("format") not in (1, FORMAT):
            raise UnknownFormat(
                f"the model's format is later than {FORMAT}, which this Shoal reads"
            )
        with malformed_is_damaged():
            if meta["format"] == 1:
                state = format_1.upgrade(state)
            return cls.load(Preprocessor.load(state), state)

    def _learn_first_named(self, names: list[str], X: Any, weight: Any, time: Any) -> None:
        self.preprocessor.names = StreamParams(features=tuple(names)).features
        try:
            self.partial_fit(X, None, weight, time)
        finally:
            if not self._seen:
                self.preprocessor.names = None

    def _one_row(self, x: Point) -> Any:
        if type(x) is np.ndarray:
            return x[None]
        if type(x) is not dict and not isinstance(x, Mapping):
            return [x]
        keys = [*x]
        if keys != self._keys:
            names = self.features
            values = by_name(x, names) if names else list(x.values())
            if tuple(map(str, keys)) == names:
                self._keys = keys  # later points with these keys in this order need no look-up
            return pack_row(values)
        return pack_row(x.values())

    def _open_batch(self, batch: Prepared) -> None:
        """Needed before the first batch, and before any that has changes of space."""
        if not self._seen and len(batch.rows):
            self._table = new_table(0, batch.rows.shape[1])
            self._configure()
        self._changes.extend(batch.changes)

    def _stop(self, start: int, n: int, due: int) -> int:
        """The row at which `due` points will have been seen or the space changes, or else `n`."""
        if self._changes:
            due = min(due, self._changes[0].seen)
        stop = start + due - self._seen
        return stop if stop < n else n

    def _advance(self, count: int) -> None:
        """Count rows that a kernel has learnt, and follow the space if it changes after them."""
        self._seen += count
        if self._changes and self._changes[0].seen == self._seen:
            self._space_changed(self._changes.popleft())

    def _space_changed(self, change: SpaceChange) -> None:
        """Restate all that the model holds in the new space. Subclasses add their own lengths.

        This is the only way in which the preprocessor's decisions reach a model. It comes between
        two points, at the same count whatever the batching, and before a refresh that is due there.
        """
        table, n = self._table, size(self._table)
        table.gain[:] = change.gain
        index_centers(table)
        table.cells["radius2"][:n] = squared_radii(table)

    def _describe(
        self, ids: Ints, centers: Floats, weights: Floats, radii: Floats
    ) -> list[Cluster]:
        places, lengths = to_user(centers, self._metric), length_to_user(radii, self._metric)
        return list(map(Cluster, ids.tolist(), places, weights.tolist(), lengths.tolist()))

    @abstractmethod
    def _most_cells(self) -> int:
        """The largest number of cells that the table may hold."""

    @abstractmethod
    def _configure(self) -> None:
        """Derive from the settings what the kernels read."""

    @abstractmethod
    def _params_changed(self, changed: set[str]) -> None:
        """Bring what has been learnt into line with new values of the live parameters."""

    @abstractmethod
    def _dump(self) -> State:
        """The state that the subclass adds."""

    @abstractmethod
    def _load(self, meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        """Check and take over what `_dump` gave."""
