"""Keeps work on large bodies to threads of its own, so that smaller work never queues for it.

Much of that work holds the GIL in long calls, and a small request needs the GIL dozens of times.
So there are few such threads, and the largest bodies' rests between one task and the next.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from shoal import limits

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

MEDIUM_BYTES, LARGE_BYTES = limits.MIB, 8 * limits.MIB
THREADS = 32  # for all other work. A stream's fold takes one at most.
REST = 0.2  # of the time that work has queued, up to REST_SECONDS
REST_SECONDS = 0.05

_MEDIUM, _LARGE = ThreadPoolExecutor(2, "medium"), ThreadPoolExecutor(1, "large")


async def in_thread(size: int, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
    """Call a function that works on `size` bytes."""
    if size <= MEDIUM_BYTES:
        return await asyncio.to_thread(function, *arguments)
    if size <= LARGE_BYTES:
        return await asyncio.wrap_future(_MEDIUM.submit(function, *arguments))
    queued = time.monotonic()

    def after_a_rest() -> T:
        time.sleep(min(REST * (time.monotonic() - queued), REST_SECONDS))
        return function(*arguments)

    return await asyncio.wrap_future(_LARGE.submit(after_a_rest))
