"""Batch clustering: algorithms, distances and validity indices. Arrays in, results out."""

from offline.catalogue import algorithms
from offline.errors import BadRequest, LimitExceeded, OfflineError
from offline.inputs.data import Data
from offline.inputs.options import Options
from offline.job.planning import Plan, plan
from offline.job.result import Result
from offline.job.running import cluster, run
from offline.job.warming import warm_up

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
