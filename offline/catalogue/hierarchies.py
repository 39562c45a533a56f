"""Algorithms that merge or split clusters into a hierarchy."""

from typing import Literal, Self

from pydantic import Field, model_validator

from offline.catalogue.declaration import Algorithm, Need, Size, WithK
from offline.errors import BadRequest
from offline.options import EUCLIDEAN_METRICS


class Agglomerative(WithK):
    """Merges the two closest clusters until one is left, and cuts the dendrogram."""

    name = "agglomerative"
    takes = "distances"
    weighted = True
    cost = "n²; memory n² for complete and average, otherwise n"

    linkage: Literal["auto", "single", "complete", "average", "centroid", "ward"] = Field(
        default="auto",
        description="The distance between clusters. auto is ward where points have a mean, "
        "otherwise average.",
    )
    height: float | None = Field(
        default=None, ge=0, description="Cut the dendrogram at this height, in place of k."
    )
    outliers: Literal["flag", "noise"] = Field(
        default="flag",
        description="Isolated branches are listed in `outliers`. noise also labels them -1, so "
        "that they do not count towards k.",
    )

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.height is not None and self.k != "auto":
            raise ValueError("give k or height, not both")
        return self

    def linkage_for(self, metric: str) -> str:
        if self.linkage != "auto":
            return self.linkage
        return "ward" if metric in EUCLIDEAN_METRICS else "average"

    def by_means(self, size: Size) -> bool:
        """Whether to work from cluster means, which is slower than a matrix only in wide data."""
        geometric = self.linkage_for(size.metric) in ("ward", "centroid")
        wide = size.d > 48 and size.n <= 15_000 and not size.weighted
        return geometric and size.metric in EUCLIDEAN_METRICS and not wide

    def summary(self, metric: str) -> Literal["means", "weighted sample"]:
        return "means" if self.linkage_for(metric) in ("ward", "centroid") else "weighted sample"

    def check(self, size: Size) -> None:
        super().check(size)
        if self.linkage not in ("ward", "centroid") or size.metric in EUCLIDEAN_METRICS:
            return
        if size.metric != "precomputed" or size.weighted:
            given = "a matrix with point weights" if size.metric == "precomputed" else size.metric
            raise BadRequest(
                f"{self.linkage} linkage needs cluster means, which {given} does not give. "
                "Use single, complete or average linkage."
            )

    def need(self, size: Size) -> Need:
        linear, choosing = size.n * (200 + 16 * size.d), self.choosing(size) / 4
        if self.linkage == "single":
            return Need(linear, min(size.all_pairs / 2, 3 * size.search) + choosing)
        if self.by_means(size):
            return Need(linear, size.all_pairs * 1.2 + choosing)
        return Need(linear + 8 * size.n**2, size.all_pairs + size.n**2 * 2e-8 + choosing)


class BisectingKMeans(WithK):
    """Splits the cluster of largest variance with 2-means until there are k."""

    name = "bisecting_kmeans"
    takes = "coordinates"
    weighted = True
    cost = "n d log k per iteration"

    split: Literal["variance", "sse"] = Field(
        default="variance",
        description="Split the cluster with the largest mean (variance) or total (sse) squared "
        "distance to its centre.",
    )
    n_init: int = Field(default=3, ge=1, le=100, description="Starts to try for each split.")

    def need(self, size: Size) -> Need:
        seconds = size.n * self.largest_k.bit_length() * 100 * size.pair + self.largest_k * 3e-3
        return Need(size.n * (100 + 24 * size.d), seconds + self.choosing(size) / 4)


class Diana(WithK):
    """DIANA: splits the widest cluster by growing a splinter group from its most remote point."""

    name = "diana"
    takes = "distances"
    weighted = True
    cost = "n² per level"

    split: Literal["splinter", "farthest"] = Field(
        default="splinter",
        description="farthest seeds two sides from the two farthest points instead.",
    )

    def need(self, size: Size) -> Need:
        return Need(size.n * (100 + 24 * size.d), 5 * size.all_pairs + self.choosing(size) / 4)


class Monothetic(WithK):
    """Splits on one column at a time, so that each cluster is described by a rule."""

    name = "monothetic"
    takes = "attributes"
    weighted = True
    cost = "n d² log k"

    def need(self, size: Size) -> Need:
        level = size.n * size.d * (1e-7 + 2e-9 * size.d)
        return Need(size.n * (100 + 40 * size.d), 2 * level * self.largest_k.bit_length())


class Birch(WithK):
    """BIRCH: one pass builds a tree of small subclusters, which Ward's method then merges."""

    name = "birch"
    takes = "coordinates"
    weighted = True
    cost = "n d log n"

    threshold: float | None = Field(
        default=None,
        ge=0,
        description="The largest radius of a subcluster. Omitted: raised from 0 until "
        "`max_subclusters` suffice.",
    )
    branching_factor: int = Field(
        default=50, ge=3, le=1000, description="The most entries in a node of the tree."
    )
    max_subclusters: int = Field(
        default=4000,
        ge=2,
        le=100_000,
        description="With more subclusters than this, the tree is rebuilt with a larger "
        "threshold, which is reported.",
    )

    def check(self, size: Size) -> None:
        super().check(size)
        if self.k != "auto" and self.k > self.max_subclusters:
            raise BadRequest(f"k is {self.k}; raise max_subclusters above it.")

    def need(self, size: Size) -> Need:
        kept = min(size.n, self.max_subclusters)
        seconds = (size.n * 500 + 2 * kept**2) * size.pair + self.choosing(size) / 4
        return Need(100 * size.n + 64 * kept * (size.d + self.branching_factor), seconds)


class Cure(WithK):
    """CURE: merges clusters by scattered representatives that are shrunk towards their mean."""

    name = "cure"
    takes = "coordinates"
    weighted = False
    cost = "`sample`² + n k"

    representatives: int = Field(
        default=20, ge=1, le=200, description="Scattered points that stand for a cluster."
    )
    shrink: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="How far they move towards the mean: 0 follows shapes, 1 resists outliers.",
    )
    sample: int = Field(
        default=3000,
        ge=10,
        le=30_000,
        description="Above this many points, a sample of this size is merged, and the rest join "
        "the nearest representative.",
    )

    def need(self, size: Size) -> Need:
        merged = min(size.n, max(self.sample, 2 * self.largest_k))
        pairs = self.representatives * (merged**2 / 2 + size.n * self.largest_k)
        return Need(8 * merged**2 + 64 * size.n, pairs * size.pair + merged * 2e-4)


class Chameleon(WithK):
    """CHAMELEON: cuts the neighbour graph into small parts and merges those that fit together."""

    name = "chameleon"
    takes = "distances"
    weighted = False
    cost = "n log n in few dimensions, otherwise n²"

    neighbors: int = Field(default=10, ge=2, le=200, description="Neighbours of each point.")
    parts: int | None = Field(
        default=None,
        ge=2,
        le=2000,
        description="The number of parts to cut the graph into. Omitted: set from n and k.",
    )
    alpha: float = Field(
        default=2,
        ge=0,
        le=10,
        description="Pairs merge by relative interconnectivity times relative closeness to "
        "this power.",
    )

    def need(self, size: Size) -> Need:
        edges = size.n * self.neighbors
        return Need(
            130 * edges,
            size.search + edges * 3e-6 * min(size.d, 12) ** 0.5 + self.choosing(size) / 4,
        )


class Cobweb(Algorithm):
    """COBWEB and CLASSIT: a tree of concepts, grown a point at a time by category utility."""

    name = "cobweb"
    takes = "attributes"
    weighted = True
    cost = "n d log n"

    acuity: float | None = Field(
        default=None,
        ge=1e-12,
        description="The smallest standard deviation that a numeric attribute is credited with. "
        "Omitted: a sixth of each column's own.",
    )
    cutoff: float = Field(
        default=0.002,
        ge=0,
        description="A new concept is made only if it gives more category utility than this.",
    )
    depth: int = Field(
        default=1, ge=1, le=50, description="The level of the tree whose concepts are the clusters."
    )
    orders: int = Field(
        default=4,
        ge=0,
        le=100,
        description="Random orders of the points to try, keeping the tree with the best top "
        "level. 0 takes the points in the order given.",
    )

    def need(self, size: Size) -> Need:
        steps = size.n * size.n.bit_length() * max(self.orders, 1)
        memory = 2 * size.n * (100 + 16 * (2 * size.d + size.levels))
        return Need(memory, steps * (1e-7 + 3e-8 * size.d + 2e-9 * size.levels))
