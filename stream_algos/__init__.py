"""Online clustering models: arrays in, arrays out. No I/O, no clock, no HTTP.

Each name is imported on first use, so that `params` and `schema` can be read without numba.
"""

import importlib
from typing import TYPE_CHECKING

_HOMES = {
    "Cluster": "base",
    "Event": "denstream.identity",
    "DenStream": "denstream.model",
    "Labels": "denstream.model",
    "MicroClusters": "denstream.micro",
    "OUTLIER_THRESHOLD": "denstream.scoring",
    "Branch": "denstream.tree.outline",
    "OnlineKMeans": "kmeans.model",
    "DEFAULT_HALF_LIFE": "params",
    "DenStreamParams": "params",
    "KMeansParams": "params",
    "Metric": "params",
    "Scale": "params",
    "DamagedState": "serialization",
    "UnknownFormat": "serialization",
    "MAX_MAGNITUDE": "validation",
    "MAX_WEIGHT": "validation",
    "BadPoint": "validation",
    "bad_points": "validation",
    "check_points": "validation",
    "warm_up": "warm",
}

if TYPE_CHECKING:
    from stream_algos.base import Cluster as Cluster
    from stream_algos.denstream.identity import Event as Event
    from stream_algos.denstream.micro import MicroClusters as MicroClusters
    from stream_algos.denstream.model import DenStream as DenStream
    from stream_algos.denstream.model import Labels as Labels
    from stream_algos.denstream.scoring import OUTLIER_THRESHOLD as OUTLIER_THRESHOLD
    from stream_algos.denstream.tree.outline import Branch as Branch
    from stream_algos.kmeans.model import OnlineKMeans as OnlineKMeans
    from stream_algos.params import DEFAULT_HALF_LIFE as DEFAULT_HALF_LIFE
    from stream_algos.params import DenStreamParams as DenStreamParams
    from stream_algos.params import KMeansParams as KMeansParams
    from stream_algos.params import Metric as Metric
    from stream_algos.params import Scale as Scale
    from stream_algos.serialization import DamagedState as DamagedState
    from stream_algos.serialization import UnknownFormat as UnknownFormat
    from stream_algos.validation import MAX_MAGNITUDE as MAX_MAGNITUDE
    from stream_algos.validation import MAX_WEIGHT as MAX_WEIGHT
    from stream_algos.validation import BadPoint as BadPoint
    from stream_algos.validation import bad_points as bad_points
    from stream_algos.validation import check_points as check_points
    from stream_algos.warm import warm_up as warm_up
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(
            importlib.import_module(f"{__name__}.{_HOMES[name]}"), name
        )
        return value
