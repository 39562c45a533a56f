"""Warm worker processes, and the limits on the time and memory of the job that each one runs."""

import asyncio
import os
import pickle
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import psutil

from service.config import Config
from service.jobs.preparing import Task
from service.jobs.worker import LENGTH_BYTES
from shoal.errors import JobFailed

_WATCH_SECONDS = 0.05
_BLOAT_BYTES = 500e6  # a worker that has kept this much from its jobs is replaced


class Worker:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._process: asyncio.subprocess.Process | None = None
        self._idle_bytes = 0

    async def ready(self) -> None:
        """Start the process if it is not running, and wait until it is warm."""
        if self._process is None or self._process.returncode is not None:
            self._idle_bytes = 0
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "service.jobs.worker"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={name: value for name, value in os.environ.items() if "SHOAL_" not in name},
                # Out of reach of Ctrl-C. In a session of its own, Linux would ignore its priority.
                preexec_fn=getattr(os, "setpgrp", None),
                limit=1 << 22,
            )
        if not self._idle_bytes:
            await self._receive()
            self._idle_bytes = self._resident()

    async def run(self, task: Task, progress: Callable[[float, str], None]) -> bytes:
        """The result as JSON. Unless the worker answers in full, it is killed."""
        work = asyncio.create_task(self._exchange(task, progress))
        watch = asyncio.create_task(self._watch())
        try:
            done, _ = await asyncio.wait([work, watch], return_when=asyncio.FIRST_COMPLETED)
            if work not in done:
                raise JobFailed(watch.result())
            status, value = work.result()
        finally:
            watch.cancel()
            if work.cancel() or self._resident() - self._idle_bytes > _BLOAT_BYTES:
                await asyncio.wait([work])
                await self.stop()
        if status != "done":
            raise JobFailed(value) if status == "failed" else RuntimeError(value)
        return bytes(value)

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            assert process.stdout
            await process.stdout.read()  # asyncio sees the end only once the pipe is empty
            await process.wait()

    async def _exchange(self, task: Task, progress: Callable[[float, str], None]) -> Any:
        data = await asyncio.to_thread(pickle.dumps, tuple(task))
        assert self._process
        assert self._process.stdin
        self._process.stdin.writelines([len(data).to_bytes(LENGTH_BYTES), data])
        while (message := await self._receive())[0] == "progress":
            progress(*message[1:])
        return message

    async def _receive(self) -> Any:
        assert self._process
        replies = self._process.stdout
        assert replies
        try:
            length = int.from_bytes(await replies.readexactly(LENGTH_BYTES))
            return pickle.loads(await replies.readexactly(length))
        except asyncio.IncompleteReadError:
            code = await self._process.wait()
            raise JobFailed(f"The worker process died (exit code {code}). Try again.") from None

    async def _watch(self) -> str:
        """Wait until the job passes a limit, and say which."""
        seconds, megabytes = self._config.job_seconds, self._config.job_megabytes
        remedy = 'Use a smaller window or "reduce", or raise'
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._resident() - self._idle_bytes <= megabytes * 1e6:  # noqa: ASYNC110
                    await asyncio.sleep(_WATCH_SECONDS)
                return (
                    f"The job passed its limit of {megabytes:,} MB. {remedy} SHOAL_JOB_MEGABYTES."
                )
        return f"The job passed its limit of {seconds:g} seconds. {remedy} SHOAL_JOB_SECONDS."

    def _resident(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss if self._process else 0
        except psutil.NoSuchProcess:
            return 0


class Pool:
    """One worker is kept warm from the start; the others start when jobs first overlap."""

    def __init__(self, config: Config) -> None:
        self._workers = [Worker(config) for _ in range(config.job_workers)]
        self._idle: asyncio.Queue[Worker] = asyncio.Queue()
        self._warming: set[asyncio.Task[None]] = set()
        self._cold = list(self._workers)

    def start(self) -> None:
        if self._cold:
            self._warm(self._cold.pop())

    @asynccontextmanager
    async def worker(self) -> AsyncIterator[Worker]:
        if self._idle.empty() and not self._warming:
            self.start()
        worker = await self._idle.get()
        try:
            await worker.ready()
            yield worker
        finally:
            self._warm(worker)

    async def close(self) -> None:
        for task in self._warming:
            task.cancel()
        await asyncio.gather(*self._warming, return_exceptions=True)
        await asyncio.gather(*(worker.stop() for worker in self._workers))

    def _warm(self, worker: Worker) -> None:
        async def warm() -> None:
            with suppress(JobFailed, OSError):  # the job that takes it next reports the failure
                await worker.ready()
            self._idle.put_nowait(worker)

        task = asyncio.create_task(warm())
        self._warming.add(task)
        task.add_done_callback(self._warming.discard)
