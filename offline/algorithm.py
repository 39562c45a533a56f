"""What a batch method declares, and all that the planner knows of one."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field

from offline.arrays import Ints
from offline.errors import BadRequest
from offline.geometry import TREE_DIMENSIONS
from offline.inputs.options import EUCLIDEAN_METRICS
from stream_algos.schema import Frozen

if TYPE_CHECKING:
    from offline.problem import Fit, Problem

Takes = Literal["coordinates", "distances", "attributes"]
"""What a method works on: points that have a mean, any distance, or the columns themselves."""


K = Annotated[
    Annotated[int, Field(ge=1, le=10_000)] | Literal["auto"],
    Field(description='The number of clusters, or "auto" to choose it and show the curves.'),
]
MaxIter = Annotated[int, Field(ge=1, le=100_000, description="The most iterations to run.")]


class Cost(NamedTuple):
    """Rough bytes and one-core seconds."""

    memory: float
    seconds: float


@dataclass(frozen=True)
class Size:
    """What is known of a job before it runs."""

    n: int
    d: int
    metric: str
    weighted: bool
    levels: int = 0
    """The number of distinct values, summed over the nominal columns."""
    similarities: bool = False
    """Whether the data is a matrix of similarities."""
    reduced_from: int = 0
    """The number of rows, if the n points are their representatives."""

    @property
    def pair(self) -> float:
        """Seconds for one distance, measured in bulk."""
        if self.metric in EUCLIDEAN_METRICS:  # beyond a few columns, by matrix products
            return (
                (4e-9 if self.metric == "haversine" else 1e-9)
                + min(self.d, 8) * 6e-11
                + self.d * 4e-11
            )
        return 1e-9 + self.d * (1.2e-8 if self.metric == "minkowski" else 1.5e-10)

    @property
    def all_pairs(self) -> float:
        """Seconds for every distance."""
        return self.n**2 * self.pair

    @property
    def search(self) -> float:
        """Seconds to find every point's near neighbours."""
        if self.d > TREE_DIMENSIONS or self.metric in ("matching", "gower", "precomputed"):
            return 2 * self.all_pairs
        return min(self.all_pairs, self.n * self.pair * 600 * 1.45**self.d)


class Algorithm(Frozen):
    """A batch method: its parameters as fields, its cost, and its code.

    The docstring of a subclass is its summary in the catalogue.
    """

    name: ClassVar[str]
    takes: ClassVar[Takes]
    weighted: ClassVar[bool]
    """Whether point weights are used. If not, they are refused."""
    complexity: ClassVar[str]
    reducible: ClassVar[bool] = True
    uses_stream_model: ClassVar[bool] = False
    """Whether a job on a stream hands over its main online model, saved, as `Problem.model`."""
    warm_up_params: ClassVar[Mapping[str, Any] | None] = None
    """The parameters of a small job that calls the method's kernels, if it has its own."""

    @abstractmethod
    def fit(self, problem: "Problem") -> "Fit":
        """Cluster the points."""

    @abstractmethod
    def cost(self, size: Size) -> Cost:
        """What the method itself needs, beyond the data and the report."""

    def check(self, size: Size) -> None:
        """Raise `BadRequest` if the parameters do not suit data of this size and kind."""

    def reduce_by(self, metric: str) -> Literal["means", "weighted sample", "sample"]:
        """The representatives that `reduce` gives this method."""
        if not self.weighted:
            return "sample"
        return "means" if self.takes == "coordinates" else "weighted sample"

    def for_representatives(self, assignment: Ints) -> Self:
        """The parameters that apply under `reduce`, given each row's representative."""
        return self


class WithStart(Algorithm):
    """An algorithm that starts from one row."""

    start: int = Field(default=0, ge=0, description="The row to start from, counted from 0.")

    def check(self, size: Size) -> None:
        super().check(size)
        if self.start >= (rows := size.reduced_from or size.n):
            raise BadRequest(f"start is {self.start}, but the rows are 0 to {rows - 1}.")

    def for_representatives(self, assignment: Ints) -> Self:
        return self.model_copy(update={"start": int(assignment[self.start])})


class WithK(Algorithm):
    """An algorithm that is told the number of clusters, or chooses it."""

    k: K = "auto"
    max_k: int = Field(default=60, ge=2, le=500, description='The largest k that "auto" tries.')

    @property
    def largest_k(self) -> int:
        return self.max_k if self.k == "auto" else self.k

    @property
    def likely_k(self) -> int:
        return min(self.max_k, 16) if self.k == "auto" else self.k

    def check(self, size: Size) -> None:
        if self.k != "auto" and self.k > size.n:
            if size.reduced_from:
                raise BadRequest(f"k is {self.k}, but reduce leaves only {size.n} representatives.")
            raise BadRequest(f"k is {self.k}, but there are only {size.n} points to cluster.")

    def for_representatives(self, assignment: Ints) -> Self:
        count = int(assignment.max()) + 1
        return self if self.k == "auto" else self.model_copy(update={"k": min(self.k, count)})

    def seconds_to_choose_k(self, size: Size) -> float:
        """Seconds to draw the curves by which k is chosen."""
        return (
            0.0 if self.k != "auto" else min(size.n, 5000) * self.max_k * (8e-7 + size.d * 1.5e-8)
        )
