"""The settings that apply to every algorithm."""

from typing import Annotated, Literal

from pydantic import Field

from stream_algos.schema import Frozen

Metric = Literal[
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "minkowski",
    "chebyshev",
    "mahalanobis",
    "cosine",
    "correlation",
    "haversine",
    "matching",
    "gower",
    "precomputed",
]
Scale = Literal["none", "minmax", "standard", "range", "std"]

EUCLIDEAN_METRICS = (
    "euclidean",
    "sqeuclidean",
    "mahalanobis",
    "cosine",
    "correlation",
    "haversine",
)
"""Those that grow with the straight-line distance between transformed points, so a mean exists."""


class Options(Frozen):
    """How points are measured and summarised, whichever algorithm clusters them."""

    metric: Metric | None = Field(
        default=None,
        description="The distance between points. Omitted: euclidean for numeric columns, "
        "matching for nominal ones, gower for both, precomputed for a matrix.",
    )
    p: float | None = Field(
        default=None, ge=1, le=20, description="The power of the minkowski metric. Omitted: 2."
    )
    scale: Scale = Field(
        default="none",
        description="Rescales each numeric column: minmax to [0, 1], standard to mean 0 and "
        "deviation 1; range and std divide by those without shifting.",
    )
    feature_weights: dict[str, Annotated[float, Field(ge=0, le=1e12)]] | None = Field(
        default=None,
        description="A factor per column name, 1 if omitted. It multiplies the scaled column, or "
        "the column's term in matching and gower. 0 leaves the column out.",
    )
    reduce: int | None = Field(
        default=None,
        ge=2,
        le=100_000,
        description="Summarise the points to this many representatives, cluster those, and "
        "label every point by its representative.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Fixes every random choice.")
    tendency: bool = Field(
        default=True, description="Test whether the points differ from a uniform scatter."
    )
