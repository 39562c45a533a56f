"""What the store knows of a job, so that any replica can report on it or cancel it.

A job has a record, a heartbeat that expires unless its server renews it, and an outcome. The first
outcome written stands, whether it comes from the job's server, a canceller, or a reader who finds
that the heartbeat has stopped.
"""

import time
from typing import Any, Literal

import msgspec

from service.stores.base import Store
from shoal.errors import NotFound

KEEP_SECONDS = 86_400
HEARTBEAT_SECONDS = 10.0
SERVER_STOPPED = "The server that ran this job stopped. Submit it again."

Status = Literal["queued", "running", "done", "failed", "cancelled"]


class JobNotFound(NotFound):
    code = "job_not_found"

    def __init__(self) -> None:
        super().__init__("There is no such job. A job is kept for a day at most.")


class JobRecord:
    def __init__(self, store: Store, job_id: str) -> None:
        self.id = job_id
        self._store = store

    async def open(self, **about: object) -> None:
        await self.beat("queued", 0, "waiting for a worker")
        await self._put("about", {"id": self.id, **about, "created": time.time()}, KEEP_SECONDS)

    async def beat(self, status: Status, progress: float, stage: str) -> None:
        state = {"status": status, "progress": progress, "stage": stage}
        await self._put("heartbeat", state, HEARTBEAT_SECONDS)

    async def end(self, status: Status, error: str | None = None, result: bytes = b"") -> None:
        if result:
            await self._store.put(self._key("result"), result, KEEP_SECONDS)
        outcome: dict[str, Any] = {"status": status, "finished": time.time()}
        outcome |= {"progress": 1} if result else {"error": error}
        await self._put("outcome", outcome, KEEP_SECONDS, if_absent=True)

    async def ended(self) -> bool:
        return await self._get("outcome") is not None

    async def describe(self) -> dict[str, Any]:
        if (about := await self._get("about")) is None:
            raise JobNotFound
        state = await self._get("outcome") or await self._get("heartbeat")
        if state is None:
            await self.end("failed", SERVER_STOPPED)
            return await self.describe()
        if state["status"] == "done":
            if (result := await self._store.get(self._key("result"))) is None:
                raise JobNotFound
            state["result"] = msgspec.Raw(result)
        return about | state

    async def remove(self) -> None:
        for part in ("about", "result", "outcome"):
            await self._store.remove(self._key(part))

    def _key(self, part: str) -> str:
        return f"job:{self.id}:{part}"

    async def _put(self, part: str, value: object, seconds: float, if_absent: bool = False) -> None:
        data = msgspec.json.encode(value)
        await self._store.put(self._key(part), data, seconds, if_absent=if_absent)

    async def _get(self, part: str) -> dict[str, Any] | None:
        data = await self._store.get(self._key(part))
        return msgspec.json.decode(data, type=dict) if data else None
