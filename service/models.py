"""The online models that every stream runs. The service names them here and nowhere else.

Settings, `PATCH` keys, the fields of an answer, `?model=`, snapshots and the dashboard's menu are
all made from MODELS, when their modules are imported. A stored stream has no state for a model that
was registered later, so a new model comes with a new storage format.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from stream_algos import Cluster, DenStream, Event, MicroClusters, OnlineKMeans
from stream_algos.denstream.trace import Trace
from stream_algos.denstream.tree.outline import Branch
from stream_algos.erased import Erased
from stream_algos.params import DenStreamParams, KMeansParams, ModelParams
from stream_algos.preprocess.stage import Prepared, Preprocessor
from stream_algos.serialization import State
from stream_algos.validation import Floats

Columns = Sequence[NDArray[Any]]
"""One array for each of a model's outputs, with a value for each point."""


class Model(Protocol):
    """What the service asks of a model. Its state depends on these calls and on nothing else."""

    @classmethod
    def behind(cls, preprocessor: Preprocessor, **params: Any) -> Self:
        """A model that has learnt nothing."""

    @classmethod
    def load(cls, preprocessor: Preprocessor, state: State) -> Self:
        """Check and rebuild what `dump` gave."""

    def dump(self) -> State: ...

    def learn_prepared(self, batch: Prepared, refresh: bool, labels: bool) -> Columns:
        """Learn a batch, then refresh if asked. Without `labels`, the ids may be left empty."""

    def assign_prepared(self, rows: Floats) -> Columns:
        """Label rows, changing nothing."""

    def clusters(self) -> list[Cluster]: ...

    def known_ids(self) -> set[int]:
        """The ids that clusters have or may get again. One that has left this set never returns."""

    def erase(self, erased: Erased) -> None:
        """Keep no copy of these points. Their shares of larger sums may stay."""

    def refresh(self) -> None:
        """Bring the clusters up to date."""

    def take_events(self) -> list[Event]:
        """Return and forget the events since the last call."""

    def set_half_life(self, value: float | None) -> None: ...

    def reconfigure(self, **changes: Any) -> None:
        """Take new values of live parameters. The clusters that remain keep their ids."""

    @property
    def ready(self) -> bool:
        """False while it is warming up."""

    @property
    def stale(self) -> int:
        """How many of the latest points its clusters do not cover yet."""

    @property
    def nbytes(self) -> int:
        """Roughly the memory held."""


class MainModel(Model, Protocol):
    """The model that answers when none is named. The stream's events and outliers are its own."""

    trace: Trace | None

    @property
    def epsilon(self) -> float: ...

    def accept(self, cluster: int) -> None:
        """Count that cluster as normal from now on."""

    def micro_clusters(self) -> MicroClusters: ...

    def tree(self) -> list[Branch]:
        """The nested groups, coarsest first. It changes nothing."""

    def to_bytes(self) -> bytes: ...


class Output(NamedTuple):
    """A field of the answer to a point."""

    name: str
    description: str
    blank: int | float  # its value before anything has been learnt


class Registration(NamedTuple):
    title: str
    kind: type[Model]
    params: type[ModelParams]
    outputs: tuple[Output, ...]  # the first is the cluster's id


OUTLIER_SCORE = Output("outlier_score", "From 0 to 1.", 0.0)

MAIN = "denstream"
MODELS = {
    MAIN: Registration(
        "DenStream",
        DenStream,
        DenStreamParams,
        (Output("cluster", "A stable id, or -1 for noise.", -1), OUTLIER_SCORE),
    ),
    "kmeans": Registration(
        "k-means",
        OnlineKMeans,
        KMeansParams,
        (Output("kmeans", "The nearest k-means centre.", -1),),
    ),
}


def outputs() -> list[Output]:
    """Those of all the models, in the order of their columns."""
    return [output for registration in MODELS.values() for output in registration.outputs]
