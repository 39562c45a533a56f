"""What the store knows of a job, so that any replica can report on it or cancel it.

A job has a record, a heartbeat that expires unless its server renews it, and an outcome. The first
outcome written stands, whether it comes from the job's server, a canceller, or a reader who finds
that the heartbeat has stopped. Two rosters list the jobs: all that are kept, and those that beat.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from service.stores.base import Ref, Store
from shoal.errors import NotFound

KEEP_SECONDS = 86_400
HEARTBEAT_SECONDS = 10.0
SERVER_STOPPED = "The server that ran this job stopped. Submit it again."
POINTS_ERASED = "Points have since been erased from this job's stream. Submit it again."

_KEPT, _BEATING = "jobs", "beating-jobs"

Status = Literal["queued", "running", "done", "failed", "cancelled"]


class JobNotFound(NotFound):
    code = "job_not_found"

    def __init__(self) -> None:
        super().__init__("There is no such job. A job is kept for a day at most.")


class JobRecord:
    def __init__(self, store: Store, job_id: str) -> None:
        self.id = job_id
        self._store = store
        self._entry = ""  # on the rosters, which only the job's own server writes

    async def open(
        self, stream: Ref | None = None, key: str | None = None, **about: object
    ) -> None:
        """`key` is the id of the key that submits it."""
        created = time.time()
        self._entry = " ".join((f"{created:.6f}", self.id, key or "-", *(stream or ())))
        about |= {"stream": stream.name if stream else None, "key": key, "created": created}
        await self.beat("queued", 0, "waiting for a worker")
        await self._put("about", {"id": self.id, **about}, KEEP_SECONDS)
        await self._store.enrol(_KEPT, self._entry, KEEP_SECONDS)

    async def beat(self, status: Status, progress: float, stage: str) -> None:
        state = {"status": status, "progress": progress, "stage": stage}
        await self._put("heartbeat", state, HEARTBEAT_SECONDS)
        await self._store.enrol(_BEATING, self._entry, HEARTBEAT_SECONDS)

    async def end(self, status: Status, error: str | None = None, result: bytes = b"") -> None:
        if result:
            await self._store.put(self._key("result"), result, KEEP_SECONDS)
        outcome: dict[str, Any] = {"status": status, "finished": time.time()}
        outcome |= {"progress": 1} if result else {"error": error}
        if not await self._put("outcome", outcome, KEEP_SECONDS, if_absent=True) and result:
            await self._store.remove(self._key("result"))

    async def withdraw(self) -> None:
        """Fail the job, even if it is done: its result may quote a point that has been erased."""
        outcome = {"status": "failed", "finished": time.time(), "error": POINTS_ERASED}
        await self._put("outcome", outcome, KEEP_SECONDS, if_absent=True)
        if (ended := await self._get("outcome")) and ended["status"] == "done":
            await self._put("outcome", outcome | {"finished": ended["finished"]}, KEEP_SECONDS)
        await self._store.remove(self._key("result"))

    async def ended(self) -> bool:
        return await self._get("outcome") is not None

    async def summary(self) -> dict[str, Any]:
        """All but the result."""
        if (about := await self._get("about")) is None:
            raise JobNotFound
        state = await self._get("outcome") or await self._get("heartbeat")
        if state is None:
            await self.end("failed", SERVER_STOPPED)
            return await self.summary()
        return about | state

    async def describe(self) -> dict[str, Any]:
        state = await self.summary()
        if state["status"] == "done":
            if (result := await self._store.get(self._key("result"))) is None:
                raise JobNotFound
            state["result"] = msgspec.Raw(result)
        return state

    async def remove(self) -> None:
        await self._store.enrol(_KEPT, self._entry, 0)
        for part in ("about", "result", "outcome"):
            await self._store.remove(self._key(part))

    def _key(self, part: str) -> str:
        return f"job:{self.id}:{part}"

    async def _put(self, part: str, value: object, seconds: float, if_absent: bool = False) -> bool:
        data = msgspec.json.encode(value)
        return await self._store.put(self._key(part), data, seconds, if_absent=if_absent)

    async def _get(self, part: str) -> dict[str, Any] | None:
        data = await self._store.get(self._key(part))
        return msgspec.json.decode(data, type=dict) if data else None


async def _enrolled(store: Store, roster: str) -> list[tuple[str, Ref | None, str | None]]:
    """Each job's id, stream and key, oldest first."""
    return [
        (job, Ref(*stream) if stream else None, None if key == "-" else key)
        for _, job, key, *stream in map(str.split, await store.enrolled(roster))
    ]


async def withdraw_jobs(store: Store, ref: Ref) -> None:
    """Withdraw each job that has read this stream."""
    for job_id, stream, _ in await _enrolled(store, _KEPT):
        if stream == ref:
            await JobRecord(store, job_id).withdraw()


async def list_jobs(
    store: Store, limit: int, wanted: Callable[[Ref | None, str | None], bool]
) -> list[dict[str, Any]]:
    """Every queued or running job and the last `limit` others, newest first.

    `wanted` is asked about each job's stream, which is None if it brought its own points, and its
    key.
    """

    async def newest_first(roster: str) -> list[str]:
        entries = reversed(await _enrolled(store, roster))
        return [job for job, stream, key in entries if wanted(stream, key)]

    async def summary(job_id: str) -> dict[str, Any] | None:
        try:
            return await JobRecord(store, job_id).summary()
        except JobNotFound:  # it has just been removed
            return None

    beating = await newest_first(_BEATING)
    ids = {*beating, *(await newest_first(_KEPT))[: limit + len(beating)]}
    jobs = filter(None, await asyncio.gather(*map(summary, ids)))
    listed, ended = [], 0
    for job in sorted(jobs, key=lambda job: -job["created"]):
        ended += "finished" in job
        if "finished" not in job or ended <= limit:
            listed.append(job)
    return listed
