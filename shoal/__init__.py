"""Shoal for Python programs: two online models, the batch algorithms, and a server's client.

Each name is imported when it is first used, so `import shoal` itself loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from shoal import errors
from shoal.errors import ShoalError

DEFAULT_URL = "http://127.0.0.1:8000"

__all__ = ["Client", "DenStream", "OnlineKMeans", "ShoalError", "algorithms", "cluster", "errors"]

_HOMES = {
    "Client": "shoal.client",
    "DenStream": "shoal.models",
    "OnlineKMeans": "shoal.models",
    "algorithms": "offline",
    "cluster": "shoal.batch",
}

if TYPE_CHECKING:
    from offline import algorithms
    from shoal.batch import cluster
    from shoal.client import Client
    from shoal.models import DenStream, OnlineKMeans
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'shoal' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
