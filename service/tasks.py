"""Ending the tasks that run for as long as the server does."""

import asyncio
from collections.abc import Collection
from typing import Any


async def stop(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancel again and again: Python 3.11's wait_for, in the Redis client, can lose a cancel."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.1)
