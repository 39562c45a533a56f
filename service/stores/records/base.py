"""What Shoal asks of a store's small records. Every method is atomic, and durable once it returns.

A store that is full still takes them: a key must be revocable then, and a retention lowered.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from service.stores.base import Ref


class Records(ABC):
    """Tables of values by name, and one value that belongs to each stream."""

    shared: bool
    """Whether other processes may be using the store."""

    @abstractmethod
    async def put(self, table: str, name: str, value: bytes) -> bool:
        """Store a value. Says whether the name is new."""

    @abstractmethod
    async def get(self, table: str, name: str) -> bytes | None: ...

    @abstractmethod
    async def all(self, table: str) -> dict[str, bytes]: ...

    @abstractmethod
    async def count(self, table: str) -> int: ...

    @abstractmethod
    async def remove(self, table: str, name: str) -> None: ...

    @abstractmethod
    async def swap_delivery(self, ref: "Ref", old: bytes, new: bytes) -> bytes:
        """Replace how far a stream's alerts have got, if that is `old`. Returns what it then is.

        It is empty at first, and goes with the stream. Raises StreamGone.
        """
