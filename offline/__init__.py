"""Batch clustering: algorithms, distances and validity indices. Arrays in, results out."""

from offline.catalogue import algorithms
from offline.data import Data
from offline.errors import BadRequest, LimitExceeded, OfflineError
from offline.options import Options
from offline.planning import Plan, plan
from offline.result import Result
from offline.running import cluster, run
from offline.warming import warm_up

__all__ = [
    "BadRequest",
    "Data",
    "LimitExceeded",
    "OfflineError",
    "Options",
    "Plan",
    "Result",
    "algorithms",
    "cluster",
    "plan",
    "run",
    "warm_up",
]
