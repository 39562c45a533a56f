"""Accepts jobs into a bounded queue, and sees each to its end."""

import asyncio
import logging
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from service import metrics
from service.config import Config
from service.jobs.pool import Pool
from service.jobs.preparing import JobTooLarge, Task
from service.jobs.records import SERVER_STOPPED, JobRecord, Status
from service.stores.base import Ref, Store
from shoal import limits
from shoal.errors import JobFailed, Overloaded, StoreUnavailable, Unavailable

log = logging.getLogger("shoal.jobs")

_BEAT_SECONDS = 0.5
_POLL_SECONDS = 0.2


class Jobs:
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self.megabytes = config.job_megabytes
        self._pool = Pool(config)
        self._running: dict[str, asyncio.Task[None]] = {}
        self._accepted = 0  # being prepared, queued or running
        self._queued_bytes = 0
        self._preparing = asyncio.Lock()
        self._kept: deque[tuple[JobRecord, int]] = deque()
        self._pool.start()

    async def submit(
        self, prepare: Callable[[], Awaitable[Task]], stream: Ref | None, **about: Any
    ) -> str:
        """Queue the job that `prepare` makes, and return its id. `about` goes in its record."""
        if not self._config.job_workers:
            raise Unavailable("This server runs no jobs: SHOAL_JOB_WORKERS is 0.")
        self._check_room(self._accepted >= limits.QUEUED_JOBS)
        self._count(1)
        try:
            async with self._preparing:
                self._check_room(self._queued_bytes >= limits.QUEUED_JOB_BYTES)
                task = await asyncio.ensure_future(prepare())  # its room to read ends with it
            self._check_need(task)
            record = JobRecord(self._store, secrets.token_hex(12))
            await record.open(stream, algorithm=task.plan.params.name, **about)
        except BaseException:
            self._count(-1)
            raise
        self._queued_bytes += _size(task)
        self._running[record.id] = asyncio.create_task(self._see_through(record, task))
        return record.id

    async def describe(self, job_id: str, wait: float = 0) -> dict[str, Any]:
        """The job's state, after waiting up to `wait` seconds for its end."""
        record, deadline = JobRecord(self._store, job_id), time.monotonic() + wait
        if wait and (running := self._running.get(job_id)):
            await asyncio.wait([running], timeout=wait)
        while True:
            state = await record.describe()
            if "finished" in state or time.monotonic() >= deadline:
                return state
            await asyncio.sleep(_POLL_SECONDS)

    async def cancel(self, job_id: str) -> dict[str, Any]:
        """End a job unless it has ended. Its server notices at its next heartbeat."""
        record = JobRecord(self._store, job_id)
        await record.describe()
        await record.end("cancelled")
        return await record.describe()

    async def abandon(self) -> None:
        """Fail the jobs that are still here, because the server is stopping."""
        await asyncio.sleep(0)  # a task that has not begun would not record its end
        for running in self._running.values():
            running.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def close(self) -> None:
        await self.abandon()
        await self._pool.close()

    def _count(self, change: int) -> None:
        self._accepted += change
        metrics.JOBS_ACTIVE.set(self._accepted)

    @staticmethod
    def _check_room(full: bool) -> None:
        if full:
            raise Overloaded("The job queue is full. Try again when some jobs have ended.")

    def _check_need(self, task: Task) -> None:
        megabytes, seconds = round(task.plan.memory / 1e6), round(task.plan.seconds, 1)
        # An estimate of time is rough, so it refuses only what is clearly too slow.
        if megabytes > self._config.job_megabytes or seconds > 2 * self._config.job_seconds:
            raise JobTooLarge(
                f"This job needs about {megabytes:,} MB and {seconds:,g} seconds; the limits are "
                f"{self._config.job_megabytes:,} MB and {self._config.job_seconds:g} seconds. "
                'Use a smaller window, or "reduce" to summarise it first.',
                megabytes=megabytes,
                seconds=seconds,
            )

    async def _see_through(self, record: JobRecord, task: Task) -> None:
        began, result = time.monotonic(), b""
        status: Status = "failed"
        error: str | None = SERVER_STOPPED
        try:
            result = await self._run(record, task)
            status, error = "done" if result else "cancelled", None
        except JobFailed as failure:
            error = str(failure)
        except Exception:
            log.exception("A job could not be run", extra={"job": record.id})
            error = "The server could not run this job. Its log has the cause."
        finally:
            self._count(-1)
            self._queued_bytes -= _size(task)
            with suppress(StoreUnavailable):  # then its heartbeat stops, and it reads as failed
                await record.end(status, error, result)
                await self._keep(record, len(result))
            del self._running[record.id]
            metrics.JOBS.labels(status).observe(time.monotonic() - began)
            log.info("Job %s", status, extra={"job": record.id, "algorithm": task.plan.params.name})

    async def _run(self, record: JobRecord, task: Task) -> bytes:
        """The job's result, or nothing if it was cancelled."""
        state: tuple[Status, float, str] = ("queued", 0, "waiting for a worker")

        def progress(fraction: float, stage: str) -> None:
            nonlocal state
            state = ("running", fraction, stage)

        async def work() -> bytes:
            async with self._pool.worker() as worker:
                progress(0, "starting")
                return await worker.run(task, progress)

        working = asyncio.create_task(work())
        try:
            while not (await asyncio.wait([working], timeout=_BEAT_SECONDS))[0]:
                with suppress(StoreUnavailable):
                    if await record.ended():
                        return b""
                    await record.beat(*state)
            return working.result()
        finally:
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)

    async def _keep(self, record: JobRecord, size: int) -> None:
        """Remove the oldest of this server's jobs once they are too many or too large."""
        self._kept.append((record, size))
        while len(self._kept) > limits.KEPT_JOBS or (
            len(self._kept) > 1 and sum(size for _, size in self._kept) > limits.KEPT_JOB_BYTES
        ):
            await self._kept.popleft()[0].remove()


def _size(task: Task) -> int:
    data = task.plan.data
    arrays = sum(array.nbytes for array in (data.numeric, data.matrix) if array is not None)
    return arrays + 64 * len(data) * (1 + len(data.nominal))
