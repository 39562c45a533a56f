"""Keeps work on large bodies to a thread of its own, so that small work never queues for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from shoal import limits

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

LARGE_BYTES = 8 * limits.MIB
THREADS = 32  # for all other work. A stream's fold takes one at most.

# Much of this work holds the GIL, for which each further thread would make everyone wait again.
_LARGE = ThreadPoolExecutor(1, "large")


async def in_thread(size: int, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
    """Call a function that works on `size` bytes."""
    pool = _LARGE if size > LARGE_BYTES else None
    return await asyncio.get_running_loop().run_in_executor(pool, function, *arguments)
