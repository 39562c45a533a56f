"""Every setting of the online models, declared once."""

import math
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from stream_algos.schema import Frozen

Metric = Literal["euclidean", "cosine", "haversine"]
Scale = Literal["auto", "none", "standard", "minmax"]
Missing = Literal["error", "mean", "nearest"]
Link = Literal["auto", "radii", "epsilon"]

DEFAULT_HALF_LIFE = 100_000
"""In points."""

MAX_SPAN = 1e18
"""The longest half-life or `t_max`, and the furthest that a clock goes from zero."""

SAMPLE_PER_CENTER, SMALLEST_SAMPLE, LARGEST_SAMPLE = 40, 512, 4096
"""Of the points that online k-means keeps for seeding."""


class StreamParams(Frozen):
    """What every model must know about its stream."""

    half_life: float | None = Field(
        DEFAULT_HALF_LIFE,
        ge=1e-9,
        le=MAX_SPAN,
        description="Age at which a point weighs half, in points or in time. Null: no fading.",
    )
    metric: Metric = Field("euclidean", description="How distance is measured.")
    scale: Scale = Field("auto", description="How features are brought to a like spread.")
    features: tuple[str, ...] | None = Field(None, min_length=1, description="Column names.")
    missing: Missing = Field(
        "error",
        description="Refuse a NaN, or fill it from recent rows: their mean, or the nearest.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.metric != "euclidean" and self.scale in ("standard", "minmax"):
            raise ValueError(f"the {self.metric} metric is never scaled: leave scale out")
        if self.features and len(set(self.features)) < len(self.features):
            raise ValueError("features must have different names")
        if self.metric == "haversine" and self.features and len(self.features) != 2:
            raise ValueError("haversine takes two features, latitude and longitude")
        return self


class ModelParams(Frozen):
    """The parameters of one algorithm."""

    live: ClassVar[tuple[str, ...]] = ()
    """Those that can change after learning has begun."""
    spans: ClassVar[tuple[str, ...]] = ()
    """Those that are in the half-life's unit."""
    lengths: ClassVar[tuple[str, ...]] = ()
    """Those that are in the metric's unit."""
    sizes: ClassVar[tuple[str, ...]] = ()
    """Those that the time for a point and the memory grow with."""

    @property
    def most_vectors(self) -> int:
        """A bound on the stored state, in rows that have a value for each feature."""
        return 0

    @property
    def enlarged(self) -> bool:
        """Whether a size is above its default."""
        fields = type(self).model_fields
        return any(getattr(self, name) > fields[name].default for name in self.sizes)

    @property
    def fixes_unit(self) -> bool:
        """Whether a length is given in the user's unit, so that `scale="auto"` must not scale."""
        return False


class DenStreamParams(ModelParams):
    """Settings of DenStream. None is needed."""

    live = ("n_clusters", "max_radius", "max_micro_clusters")
    spans = ("t_max",)
    lengths = ("epsilon", "max_radius")
    sizes = ("max_micro_clusters",)

    epsilon: float | None = Field(
        None,
        ge=1e-100,
        le=1e100,
        description="Largest radius of a micro-cluster (metres under haversine). "
        "Null: it follows the data.",
    )
    n_clusters: int | None = Field(
        None, ge=1, le=20_000, description="About this many clusters. Null: as the data show."
    )
    max_radius: float | None = Field(
        None,
        ge=1e-100,
        le=1e100,
        description="No cluster is wider than this, in the unit of its radius (metres under "
        "haversine). Null: no limit.",
    )
    mu: float = Field(6.0, gt=1, le=1e15, description="Least weight of a cluster.")
    beta: float = Field(
        0.25,
        gt=0,
        le=1,
        description="A micro-cluster is potential from a weight of beta * mu, which must exceed 1.",
    )
    t_max: float | None = Field(
        None,
        gt=0,
        le=MAX_SPAN,
        description="Age at which an outlier micro-cluster is deleted, in the half-life's unit. "
        "Null: three half-lives, or with a given epsilon the time that beta * mu takes to lose 1.",
    )
    max_micro_clusters: int = Field(
        1000, ge=2, le=20_000, description="Most micro-clusters kept, which bounds memory."
    )
    link: Link = Field(
        "auto",
        description="How micro-clusters form clusters: as a cut of a tree (auto), when their "
        "radii touch (radii), or within twice epsilon (epsilon).",
    )
    rules: Literal["fading", "halving"] = Field(
        "fading",
        description="The published algorithm (fading), or the classroom form in which each point "
        "halves every micro-cluster but its own (halving).",
    )
    min_points: int = Field(
        1,
        ge=1,
        le=20_000,
        description="Under the halving rules, the micro-clusters that a core one has in its "
        "neighbourhood, itself included.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        promotion = self.beta * self.mu
        if promotion <= 1:
            raise ValueError(f"beta * mu must exceed 1, and is {promotion:g}: raise beta or mu")
        if (self.n_clusters or self.max_radius) and (self.link, self.rules) != ("auto", "fading"):
            raise ValueError("n_clusters and max_radius cut the tree: leave link and rules out")
        if self.rules == "halving":
            if self.epsilon is None:
                raise ValueError("the halving rules need an epsilon")
            if promotion > 2:
                raise ValueError(f"the halving rules need 1 < beta * mu <= 2, not {promotion:g}")
        elif self.min_points != 1:
            raise ValueError("min_points applies only to the halving rules: set mu instead")
        return self

    @property
    def fixes_unit(self) -> bool:
        return self.epsilon is not None

    @property
    def most_vectors(self) -> int:
        # Centres, variances, and each as a cluster and a place; then the baseline's three copies of
        # 256, and the places of 256 clusters that are gone.
        return 4 * self.max_micro_clusters + 1056

    def outlier_life(self, half_life: float | None) -> float | None:
        """The `t_max` in force. With a given epsilon, its default is the paper's period Tp."""
        if self.t_max or not half_life:
            return self.t_max
        promotion = self.beta * self.mu
        return half_life * (math.log2(promotion / (promotion - 1)) if self.epsilon else 3)


class KMeansParams(ModelParams):
    """Settings of online k-means."""

    live = sizes = ("k",)

    k: int = Field(8, ge=1, le=1000, description="Number of centres.")
    init: Literal["auto", "first"] = Field(
        "auto",
        description="Seed from a running sample, again whenever that fits clearly better (auto), "
        "or once from the first k distinct points (first).",
    )
    fade: bool = Field(
        False,
        description="Apply the half-life to the centres' weights, and reseed any that fades away.",
    )

    @property
    def sample_size(self) -> int:
        """How many points are kept for seeding."""
        wanted = min(max(SAMPLE_PER_CENTER * self.k, SMALLEST_SAMPLE), LARGEST_SAMPLE)
        return wanted if self.init == "auto" and self.k > 1 else 0

    @property
    def most_vectors(self) -> int:
        return 2 * self.k + self.sample_size
