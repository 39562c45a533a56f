"""Online clustering models: arrays in, arrays out. No I/O, no clock, no HTTP."""

from stream_algos.base import Cluster
from stream_algos.denstream.identity import Event
from stream_algos.denstream.model import DenStream, Labels, MicroClusters
from stream_algos.denstream.scoring import OUTLIER_THRESHOLD
from stream_algos.kmeans.model import OnlineKMeans
from stream_algos.params import DEFAULT_HALF_LIFE, DenStreamParams, KMeansParams, Metric, Scale
from stream_algos.serialization import DamagedState, UnknownFormat
from stream_algos.validation import MAX_MAGNITUDE, MAX_WEIGHT, BadPoint, bad_points, check_points
from stream_algos.warm import warm_up

__all__ = [
    "DEFAULT_HALF_LIFE",
    "MAX_MAGNITUDE",
    "MAX_WEIGHT",
    "OUTLIER_THRESHOLD",
    "BadPoint",
    "Cluster",
    "DamagedState",
    "DenStream",
    "DenStreamParams",
    "Event",
    "KMeansParams",
    "Labels",
    "Metric",
    "MicroClusters",
    "OnlineKMeans",
    "Scale",
    "UnknownFormat",
    "bad_points",
    "check_points",
    "warm_up",
]
