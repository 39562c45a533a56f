"""What DenStream notes on the way for an observer, who clears it."""

from collections import deque
from dataclasses import dataclass, field

from stream_algos.base import Cluster
from stream_algos.cluster_features import Records


@dataclass
class Trace:
    findings: list[Records] = field(default_factory=list)
    """A `scoring.FINDING` for each point of each batch."""
    refreshes: list[tuple[int, list[Cluster]]] = field(default_factory=list)
    """The number of points learnt, and the clusters, after each refresh."""
    wanted: deque[int] = field(default_factory=deque)
    """Rising counts within the next batch, at which the observer wants a refresh."""
