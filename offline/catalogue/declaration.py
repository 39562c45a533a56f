"""How an algorithm is declared."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator

from offline.errors import BadRequest
from offline.options import EUCLIDEAN_METRICS

Takes = Literal["coordinates", "distances", "attributes"]
"""What a method works on: points that have a mean, any distance, or the columns themselves."""

TREE_DIMENSIONS = 20
"""Up to this many numeric columns, neighbours are found with a k-d tree."""

K = Annotated[
    Annotated[int, Field(ge=1, le=10_000)] | Literal["auto"],
    Field(description='The number of clusters, or "auto" to choose it and show the curves.'),
]
MaxIter = Annotated[int, Field(ge=1, le=100_000, description="The most iterations to run.")]
Start = Annotated[int, Field(ge=0, description="The row to start from, counted from 0.")]


class Need(NamedTuple):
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


class Algorithm(BaseModel):
    """An algorithm's parameters as fields, and what the planner must know about it.

    The docstring of a subclass is its summary. Its code is `fit(problem, params)` in the module
    `offline.methods.<name>`, which is imported only when a job runs.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    takes: ClassVar[Takes]
    weighted: ClassVar[bool]
    """Whether point weights are used. If not, they are refused."""
    cost: ClassVar[str]
    reducible: ClassVar[bool] = True

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_truth_values_as_numbers(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError("true and false are not allowed here")
        return value

    def need(self, size: Size) -> Need:
        """What the method itself needs, beyond the data and the report."""
        raise NotImplementedError

    def check(self, size: Size) -> None:
        """Raise `BadRequest` if the parameters do not suit data of this size and kind."""

    def summary(self, metric: str) -> Literal["means", "weighted sample", "sample"]:
        """The representatives that `reduce` gives this method."""
        if not self.weighted:
            return "sample"
        return "means" if self.takes == "coordinates" else "weighted sample"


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
            raise BadRequest(f"k is {self.k}, but there are only {size.n} points to cluster.")

    def choosing(self, size: Size) -> float:
        """Seconds to draw the curves by which k is chosen."""
        return (
            0.0 if self.k != "auto" else min(size.n, 5000) * self.max_k * (8e-7 + size.d * 1.5e-8)
        )
