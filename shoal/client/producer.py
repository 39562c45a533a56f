"""The mark that has a request's points stored once, however late it is sent again."""

import itertools
import os
import secrets
import threading
from collections.abc import Iterator
from functools import lru_cache


def next_mark() -> dict[str, str]:
    """Headers for a new request. Each thread is a producer, since it sends one at a time."""
    name, sequence = _producer(os.getpid(), threading.get_ident())
    return mark_of(name, next(sequence))


def mark_of(producer: str, sequence: int) -> dict[str, str]:
    return {"Shoal-Producer": producer, "Shoal-Sequence": str(sequence)}


@lru_cache(maxsize=1024)
def _producer(process: int, thread: int) -> tuple[str, Iterator[int]]:
    return secrets.token_urlsafe(16), itertools.count()
