"""How much memory a process may count on, and keeping it from filling with garbage."""

import asyncio
import gc
from collections import deque
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from shoal import limits

GARBAGE_BYTES = 64 * limits.MIB


def total_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or the lowest limit on the process's control group and its parents."""
    found, groups = [psutil.virtual_memory().total], [PurePosixPath()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = PurePosixPath(line.split(":", 2)[2].lstrip("/"))
            groups += [group, *group.parents]
    for group in set(groups):
        for file in (f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes"):  # v2, v1
            with suppress(OSError, ValueError):  # there is no such group, or its limit is "max"
                found.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return min(found)


def release(error: BaseException | None) -> None:
    """Free the frames of an error that has been dealt with, and with them a request's points.

    An error that has passed through a future is in a cycle with the frames that hold that future.
    """
    if error is not None and error.__traceback__ is not None:
        error.__traceback__ = None
        release(error.__cause__)
        release(error.__context__)


async def collect_garbage() -> None:
    """Collect cycles whenever the process has grown and stayed so, for ever.

    Python collects by the count of objects, so a few cycles around large arrays would never be due.
    """
    process = psutil.Process()
    floor, recent = process.memory_info().rss, deque[int](maxlen=3)
    while True:
        await asyncio.sleep(1)
        recent.append(process.memory_info().rss)
        floor = min(floor, max(recent))
        if min(recent) > floor + GARBAGE_BYTES:
            gc.collect()
            recent.append(floor := process.memory_info().rss)
