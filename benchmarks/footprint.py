"""A server on a new store, and how much memory and disk the two take."""

import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from tests.service.processes import RedisServer, ShoalServer

STORES = ("sqlite", "redis")
HEADINGS = f"{'server MB':>11}{'Redis MB':>11}{'disk MB':>11}"


@contextmanager
def measured_server(store, **settings):
    """Gives the server, and a function that gives the three sizes under HEADINGS."""
    with ExitStack() as stack:
        folder, redis = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if store == "redis":
            redis = stack.enter_context(RedisServer(folder / "data"))
            settings["redis_url"] = redis.url
        server = stack.enter_context(ShoalServer(folder, **settings))
        yield server, lambda: np.array([_memory(server), _memory(redis), _disk(folder)]) / 1e6


def row(sizes):
    return "".join(f"{size:11,.0f}" for size in sizes)


def _memory(server):
    return psutil.Process(server.process.pid).memory_info().rss if server else 0


def _disk(folder):
    size = 0
    for file in (folder / "data").rglob("*"):
        with suppress(FileNotFoundError):  # Redis has just rewritten it
            size += file.stat().st_size
    return size
