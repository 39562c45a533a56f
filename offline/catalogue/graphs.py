"""Algorithms that join the points that lie within a threshold of each other."""

from pydantic import Field

from offline.catalogue.declaration import Algorithm, Need, Size, Start


class Thresholded(Algorithm):
    """An algorithm whose one length is `threshold`."""

    takes = "distances"
    weighted = False

    threshold: float | None = Field(
        default=None,
        description="Points are joined up to this distance or, given similarities, from this "
        "similarity. Omitted: estimated.",
    )

    def estimating(self, size: Size) -> float:
        """Seconds to estimate the threshold."""
        return 3 * size.search if self.threshold is None else 0.0


class ChainMap(Thresholded):
    """Walks to the nearest unvisited point; a step beyond the threshold opens a new cluster."""

    name = "chain_map"
    cost = "n²; memory n"

    start: Start = 0

    def need(self, size: Size) -> Need:
        return Need(size.n * (200 + 24 * size.d), size.all_pairs / 2 + self.estimating(size))


class Components(Thresholded):
    """The connected components of the threshold graph."""

    name = "components"
    cost = "n log n in few dimensions, otherwise n²; memory n"

    def need(self, size: Size) -> Need:
        return Need(size.n * (200 + 24 * size.d), size.search + self.estimating(size))


class Star(Thresholded):
    """Overlapping groups: each is the best-connected uncovered point and all its neighbours."""

    name = "star"
    cost = "up to n²; memory n"

    def need(self, size: Size) -> Need:
        seconds = size.search + size.all_pairs / 10 + self.estimating(size)
        return Need(size.n * (600 + 24 * size.d), seconds)


class Cliques(Thresholded):
    """Overlapping groups: the maximal sets of points that are all joined to each other."""

    name = "cliques"
    cost = "n², and up to exponential in the neighbours of a point"

    max_cliques: int = Field(
        default=100_000, ge=1, le=1_000_000, description="With more cliques, the job fails."
    )

    def need(self, size: Size) -> Need:
        seconds = 2 * size.all_pairs + size.n * 2e-4 + self.estimating(size)
        return Need(size.n**2 / 2 + 600 * size.n + 200 * self.max_cliques, seconds)
