"""Bounds the memory that readers hold together: copies of models, pages and answers."""

import asyncio
from typing import Any

from shoal import limits
from shoal.errors import Overloaded


class ReadRoom:
    """A reader holds its bytes until its task ends, which is when its answer has been sent."""

    def __init__(self) -> None:
        self._held: dict[asyncio.Task[Any], int] = {}
        self._freed = asyncio.Event()

    async def enter(self, size: int, queue: asyncio.Lock) -> None:
        """Wait for room, behind the others in `queue`. A task that has room needs no more."""
        task = asyncio.current_task()
        assert task
        if task in self._held:
            return
        size = min(size, limits.READ_BYTES * 3 // 4)  # the largest leaves room for small ones
        try:
            async with asyncio.timeout(limits.READ_WAIT_SECONDS), queue:
                while sum(self._held.values()) + size > limits.READ_BYTES:
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise Overloaded("The server has too many reads in hand. Try again shortly.") from None
        self._held[task] = size
        task.add_done_callback(self._leave)

    def _leave(self, task: asyncio.Task[Any]) -> None:
        del self._held[task]
        self._freed.set()
