"""Algorithms that describe each cluster by a centre."""

from typing import Literal

from pydantic import Field

from offline.catalogue.declaration import Algorithm, MaxIter, Need, Size, Start, WithK


class KMeans(WithK):
    """Lloyd's k-means: compact clusters of like size, each around its mean."""

    name = "kmeans"
    takes = "coordinates"
    weighted = True
    cost = "n k d per iteration"

    init: Literal["k-means++", "random", "ward"] = Field(
        default="k-means++", description="How the first centres are chosen."
    )
    n_init: int = Field(default=3, ge=1, le=100, description="Starts to try; the best is kept.")
    max_iter: MaxIter = 300
    tol: float = Field(
        default=1e-4,
        ge=0,
        le=1,
        description="Stop when the squared movement of the centres is at most this share of "
        "the mean variance of a column. 0 waits for unchanged centres.",
    )
    max_error: float | None = Field(
        default=None, ge=0, description="Stop once the sum of squared errors is at most this."
    )

    def need(self, size: Size) -> Need:
        k = self.likely_k
        searched = min(size.n, max(10_000, 30 * k))
        passes = min(self.max_iter, 10) * size.n + 50 * self.n_init * searched
        seconds = passes * (k + 10) * size.pair / 2 + self.choosing(size)
        return Need(64 * size.n + 24 * k**2, seconds)


class KMedoids(WithK):
    """k-medoids by PAM swaps: each centre is one of the points, under any metric."""

    name = "kmedoids"
    takes = "distances"
    weighted = True
    cost = "n² per pass; above `sample` points, n k"

    max_iter: MaxIter = 100
    sample: int = Field(
        default=4000,
        ge=10,
        le=50_000,
        description="Above this many points, swaps are searched in a sample of this size.",
    )

    def need(self, size: Size) -> Need:
        searched = min(size.n, max(self.sample, 2 * self.largest_k)) ** 2
        seconds = searched * (size.pair + 2e-8) + size.n * (self.largest_k + 200) * size.pair
        return Need(8 * searched + 64 * size.n, seconds + self.choosing(size))


class FuzzyCMeans(WithK):
    """Fuzzy c-means: every point belongs to every cluster, by a share that falls with distance."""

    name = "fuzzy_cmeans"
    takes = "coordinates"
    weighted = True
    cost = "n k d per iteration"

    m: float = Field(default=2, gt=1, le=100, description="Fuzziness: near 1 is nearly k-means.")
    max_iter: MaxIter = 300
    tol: float = Field(
        default=1e-5, ge=0, le=1, description="Stop when no membership changes by more than this."
    )

    def need(self, size: Size) -> Need:
        cells = size.n * self.likely_k
        seconds = min(self.max_iter, 25) * cells * (size.pair + 5e-9)
        return Need(64 * cells + 16 * size.n * size.d, seconds + self.choosing(size))


class GaussianMixture(WithK):
    """A mixture of Gaussians fitted by EM: elliptical clusters that may overlap."""

    name = "gaussian_mixture"
    takes = "coordinates"
    weighted = True
    cost = "n k d² per iteration; n k d if diag or spherical"

    covariance_type: Literal["auto", "full", "tied", "diag", "spherical"] = Field(
        default="auto",
        description="The shape of a component. auto is full, or diag above 50 columns or with "
        "fewer than 5 points a column.",
    )
    hard: bool = Field(
        default=False, description="At each step, give each point wholly to its likeliest one."
    )
    max_iter: MaxIter = 200
    tol: float = Field(
        default=1e-3, ge=0, description="Stop when the mean log-likelihood gains less than this."
    )

    def shape(self, n: int, d: int) -> str:
        """The covariance type that applies to n points of d columns."""
        if self.covariance_type != "auto":
            return self.covariance_type
        return "full" if d <= 50 and n >= 5 * d else "diag"

    def need(self, size: Size) -> Need:
        entries = size.d ** (2 if self.shape(size.n, size.d) in ("full", "tied") else 1)
        k = self.likely_k
        step = k * (1e-8 + 2e-10 * size.d + 1e-10 * entries)
        steps = min(self.max_iter, 15) * (size.n + (self.k == "auto") * 5 * min(size.n, 5000))
        return Need(64 * size.n * k + 16 * size.n * size.d + 48 * k * entries, steps * step)


class MaxMin(Algorithm):
    """Max-min: the point farthest from all centres becomes one, while it is far enough."""

    name = "max_min"
    takes = "distances"
    weighted = False
    cost = "n k"

    start: Start = 0
    fraction: float | None = Field(
        default=None,
        gt=0,
        le=10,
        description="A new centre must be farther from its nearest one than this share of the "
        "mean distance between centres. Omitted: set where that ratio drops most.",
    )

    def need(self, size: Size) -> Need:
        across = min(max(2 / (self.fraction or 1), 1), size.n)
        centres = 60 if self.fraction is None else across ** min(size.d, 6)
        return Need(48 * size.n, 3 * size.n * min(centres, size.n) * size.pair)
