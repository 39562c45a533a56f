"""What both estimators share: scikit-learn's and River's interfaces around an online model."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from shoal.errors import InvalidArgument
from shoal.models import inputs, parameters
from shoal.models.inputs import Known, Rows
from shoal.points.frames import as_value_errors, has_names
from shoal.points.layout import stream_params
from shoal.points.settings import PointSettings, in_units, length_of, parse
from stream_algos import Cluster
from stream_algos.base import OnlineModel, Point
from stream_algos.params import ModelParams
from stream_algos.serialization import malformed_is_damaged, pack, unpack
from stream_algos.validation import Ints

Model = TypeVar("Model", bound=OnlineModel)


class Estimator(ClusterMixin, BaseEstimator, Generic[Model]):  # type: ignore[misc]
    """`X` is an array (n, d), a data frame or a list of dicts, and is read as the server reads it.

    Learning sets `model_`, the online model itself, `n_features_in_` and, for named columns,
    `feature_names_in_`. `labels_` are those of the last `fit` or `partial_fit`.
    """

    model_: Model
    labels_: Ints
    _algorithm: ClassVar[type[Any]]
    _declared: ClassVar[type[ModelParams]]
    _settings: PointSettings
    _known: Known | None = None
    _direct: tuple[type, ...] = ()  # the types of a single point that need no reading

    def __init__(self, *positional: Any, **params: Any) -> None:
        """`parameters.takes` replaces this."""

    @abstractmethod
    def _learn(self, rows: Rows, labels: bool) -> Ints:
        """Learn the rows, and return their clusters if asked."""

    def fit(self, X: Any, y: object = None, sample_weight: Any = None, time: Any = None) -> Self:
        """Forget everything, then learn the rows in order. `y` is ignored."""
        for name in [name for name in vars(self) if name.endswith("_")] + ["_known", "_direct"]:
            self.__dict__.pop(name, None)
        return self.partial_fit(X, y, sample_weight, time)

    def partial_fit(
        self, X: Any, y: object = None, sample_weight: Any = None, time: Any = None
    ) -> Self:
        """Learn more rows, in order. Nothing is learnt if any row is refused. `y` is ignored.

        `time` is numbers in the half-life's unit or, if that is a duration, any kind of times.
        """
        rows = self._to_learn(X, sample_weight, time)
        self.labels_ = rows.spread(self._learn(rows, labels=True))
        return self

    def predict(self, X: Any) -> Ints:
        """Each row's cluster id, or -1 for noise. It learns nothing."""
        rows = self._to_label(X)
        return rows.spread(self.model_.predict(rows.features))  # type: ignore[attr-defined]

    def score(self, X: Any, y: object = None) -> float:
        """The mean of (b - a) / max(a, b), where a row is a from its centre and b from the next.

        This simplified silhouette favours round clusters. Noise, and a lone cluster, count 0.
        """
        labels, rows, clusters = self.predict(X), self._to_label(X), self.clusters()
        labels = labels if rows.kept is None else labels[rows.kept]
        if len(clusters) < 2 or not len(labels):
            return 0.0
        a, b = np.zeros(len(labels)), np.full(len(labels), np.inf)
        for cluster in clusters:
            distance, own = (
                self.model_.distance(rows.features, cluster.center),
                labels == cluster.id,
            )
            a, b = np.where(own, distance, a), np.where(own, b, np.minimum(b, distance))
        return float(np.mean((labels >= 0) * (b - a) / np.maximum(np.maximum(a, b), 1e-300)))

    def learn_one(self, x: Point, w: float | None = None, time: Any = None) -> None:
        """Learn one point: a dict of fields, or a sequence of features."""
        if type(x) in self._direct:
            try:
                self.model_.learn_one(x, w, time)
                return
            except ValueError:  # it has other fields too, or a fault: reading it settles which
                pass
        self._learn(self._to_learn(_as_rows(x), w, time), labels=False)

    def predict_one(self, x: Point) -> int:
        """A point's cluster id as of the last refresh; -1 for noise, and before any learning."""
        return int(self._ask_one("predict_one", x, -1))

    def clusters(self) -> list[Cluster]:
        """Each cluster's `id`, `center`, `weight` and `radius`, which is scaled if features are."""
        return self.model_.clusters() if self._known else []  # type: ignore[attr-defined]

    @property
    def seen(self) -> int:
        """The number of points learnt."""
        return self.model_.seen if self._known else 0

    @property
    def feature_names(self) -> list[str]:
        """The coordinates of a centre. A vector field x, or an array, gives x0, x1 and so on."""
        return self._known.layout.features if self._known else []

    def reconfigure(self, **changes: Any) -> Self:
        """Change the half-life's length or a live parameter, and keep what has been learnt."""
        check_is_fitted(self)
        settings, _ = parameters.checked(clone(self).set_params(**changes).get_params())
        if settings.by_time != self._settings.by_time:
            raise InvalidArgument("half_life can change its length, but not its unit.")
        live = {name: parameters.plain(changes[name]) for name in changes.keys() - {"half_life"}}
        self.model_.reconfigure(**in_units(live, self._declared, settings))
        if "half_life" in changes:
            self.model_.set_half_life(length_of(settings.half_life))
            self._settings = self._settings.model_copy(update={"half_life": settings.half_life})
        self.set_params(**changes)
        return self

    def to_bytes(self) -> bytes:
        """The whole state but `labels_`, with no pickle. `from_bytes` continues bit for bit."""
        check_is_fitted(self)
        params = {name: parameters.plain(value) for name, value in self.get_params().items()}
        meta = {"params": params, "settings": dict(self._settings), "known": self._known}
        return pack(meta, {"model": np.frombuffer(self.model_.to_bytes(), np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Rebuild an estimator. Raises a ValueError if the bytes are damaged or of another kind."""
        meta, arrays = unpack(data)
        with malformed_is_damaged():
            model = cls._algorithm.from_bytes(arrays["model"].tobytes())
            self = cls(**meta["params"])
            self._adopt(
                model, PointSettings(**meta["settings"]), msgspec.convert(meta["known"], Known)
            )
        return self

    def __getstate__(self) -> dict[str, Any]:
        model = {"model_": self.model_.to_bytes()} if self._known else {}
        return dict(super().__getstate__()) | model

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            state = state | {"model_": self._algorithm.from_bytes(state["model_"])}
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return self.seen > 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing in ("skip", "mean")
        return tags

    # What River asks of a pipeline's last step.
    _supervised = False

    def _get_params(self) -> dict[str, Any]:
        return dict(self.get_params())

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        """A copy that has learnt nothing, unless `include_attributes`."""
        twin: Self = deepcopy(self) if include_attributes else clone(self)
        twin.set_params(**new_params or {})
        return twin

    def _to_learn(self, X: Any, sample_weight: Any, time: Any) -> Rows:
        """Read rows that are about to be learnt. The first ones decide the features."""
        if self.seen:
            self._check_width(X)
            rows = inputs.to_learn(X, sample_weight, time, self._settings, self._known)
            self._known = rows.known
            return rows
        settings, params = parameters.checked(self.get_params())
        rows = inputs.to_learn(X, sample_weight, time, settings, None)
        with as_value_errors():
            own = parse(self._declared, in_units(params, self._declared, settings))
            stream = stream_params(settings, rows.known.layout)
        model = self._algorithm(**dict(stream), **dict(own))
        self._adopt(model, settings, rows.known)
        return rows

    def _adopt(self, model: Model, settings: PointSettings, known: Known) -> None:
        self.model_, self._settings, self._known = model, settings, known
        layout = known.layout
        self.n_features_in_ = len(layout.features)
        if layout.named:
            self.feature_names_in_ = np.array(layout.features, object)
        kinds = (np.ndarray, list, tuple, dict) if layout.named else (np.ndarray, list, tuple)
        self._direct = kinds if inputs.takes_plain_rows(settings, layout) else ()

    def _to_label(self, X: Any) -> Rows:
        if not (self._known and self.seen):
            raise NotFittedError(f"This {type(self).__name__} has learnt no point yet.")
        self._check_width(X)
        return inputs.to_label(X, self._settings, self._known)

    def _ask_one(self, method: str, x: Point, default: float) -> float:
        if not self.seen:
            return default
        ask: Callable[[Point], float] = getattr(self.model_, method)
        if type(x) in self._direct:
            try:
                return ask(x)
            except ValueError:  # as in learn_one
                pass
        features = self._to_label(_as_rows(x)).features
        return ask(features[0]) if len(features) else default

    def _check_width(self, X: Any) -> None:
        shape: Any = getattr(X, "shape", ())
        if len(shape) == 2 and not has_names(X) and shape[1] != self.n_features_in_:
            raise InvalidArgument(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )


def _as_rows(x: Any) -> list[Any]:
    return [dict(x) if hasattr(x, "keys") else x]


with suppress(ImportError):  # River is optional, and its pipelines take only its own classes
    from river.base import Clusterer

    Clusterer.register(Estimator)
