"""Algorithms that find dense regions and call the rest noise."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from offline.catalogue.declaration import Algorithm, Need, Size

MinSamples = Annotated[
    int | None,
    Field(
        ge=1,
        le=1_000_000,
        description="The weight of neighbours, the point itself included, that makes a core "
        "point. Omitted: 5 if eps is given, otherwise set from n.",
    ),
]


class Dbscan(Algorithm):
    """DBSCAN: clusters of any shape, made of points with enough neighbours within eps."""

    name = "dbscan"
    takes = "distances"
    weighted = True
    cost = "n log n in few dimensions, otherwise n²; memory n"

    eps: float | None = Field(
        default=None, ge=0, description="The radius of a neighbourhood. Omitted: estimated."
    )
    min_samples: MinSamples = None

    def summary(self, metric: str) -> Literal["weighted sample", "sample"]:
        return "sample" if self.eps is None else "weighted sample"

    def need(self, size: Size) -> Need:
        return Need(size.n * (200 + 24 * size.d), size.search * (3 if self.eps is None else 1))


class Optics(Algorithm):
    """OPTICS: orders the points so that clusters show as valleys in their reachability."""

    name = "optics"
    takes = "distances"
    weighted = True
    cost = "n²; memory n"

    eps: float | None = Field(
        default=None,
        ge=0,
        description="Clusters are the valleys below this reachability. Omitted: estimated.",
    )
    min_samples: MinSamples = None
    xi: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="In place of eps: clusters are valleys whose walls are this steep.",
    )
    max_eps: float | None = Field(
        default=None, gt=0, description="Points farther apart than this do not reach each other."
    )

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.eps is not None and self.xi is not None:
            raise ValueError("give eps or xi, not both")
        if self.eps is not None and self.max_eps is not None and self.eps > self.max_eps:
            raise ValueError("eps must not exceed max_eps")
        return self

    def summary(self, metric: str) -> Literal["weighted sample", "sample"]:
        return "sample" if self.eps is None else "weighted sample"

    def need(self, size: Size) -> Need:
        return Need(size.n * (300 + 24 * size.d), size.all_pairs / 2 + size.search)


class Hdbscan(Algorithm):
    """HDBSCAN: the most stable clusters over all densities, so that no radius is needed."""

    name = "hdbscan"
    takes = "distances"
    weighted = True
    cost = "n log n in few dimensions, otherwise n²; memory n"

    min_cluster_size: int | None = Field(
        default=None, ge=2, description="The least weight of a cluster. Omitted: set from n."
    )
    min_samples: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="The weight of neighbours, the point itself included, over which density is "
        "measured. Omitted: min_cluster_size if that is given, otherwise set from n.",
    )
    selection: Literal["eom", "leaf"] = Field(
        default="eom", description="Keep the most stable clusters (eom) or the finest (leaf)."
    )
    allow_single_cluster: bool = Field(
        default=False, description="Let all the points compete as one cluster."
    )

    def summary(self, metric: str) -> Literal["sample"]:
        return "sample"

    def need(self, size: Size) -> Need:
        neighbours = min(self.min_samples or self.min_cluster_size or 10, size.n)
        return Need(size.n * (300 + 24 * size.d), 3 * size.search + size.n * neighbours * 1e-7)


class DenStream(Algorithm):
    """DenStream's macro step, on a stream's live micro-clusters or on ones learnt from points."""

    name = "denstream"
    takes = "coordinates"
    weighted = True
    cost = "n d per micro-cluster"
    reducible = False

    link: Literal["auto", "radii", "epsilon"] = Field(
        default="auto",
        description="Micro-clusters are joined by the density hierarchy (auto), when they touch "
        "(radii), or within twice epsilon (epsilon).",
    )

    def need(self, size: Size) -> Need:
        return Need(size.n * (64 + 16 * size.d), 0.1 + size.n * 1000 * size.pair)
