"""Assembles the application, and opens and closes what it runs on."""

import asyncio
import gc
import logging
import signal
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version
from types import FrameType
from typing import Any

from fastapi import Depends, FastAPI

import stream_algos
from service import dashboard, memory, tasks, threads
from service.alerts.open_incidents import OpenIncidents
from service.alerts.watching import Alerts
from service.alerts.webhook import Webhook
from service.api import (
    clusters,
    events,
    examples,
    health,
    ingest,
    jobs,
    keys,
    outliers,
    points,
    problems,
    streams,
    windows,
)
from service.api.context import Services
from service.api.gate import Gate
from service.api.queries import check_query
from service.api.schemas import Problem
from service.config import Config, is_loopback
from service.jobs.records import withdraw_jobs
from service.jobs.runner import Jobs
from service.keys import Keys
from service.stores.base import Store
from service.stores.opening import open_store, shared_key
from service.streams.erasure.eraser import Eraser
from service.streams.registry import Streams

log = logging.getLogger("shoal")

Opener = Callable[[Config], Awaitable[Store]]


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            schema = super().openapi()
            schema["components"]["schemas"]["Problem"] = Problem.model_json_schema()
            schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            schema["security"] = [{"key": []}, {}]
            examples.add_examples(schema)
        return super().openapi()


def create_app(config: Config, opener: Opener = open_store) -> Gate:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Services]]:
        async with AsyncExitStack() as stack:
            yield {"services": await _start(config, await opener(config), stack)}

    problem = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    app = _Api(
        title="Shoal",
        summary="Streaming clustering: POST points, get stable clusters and outlier scores.",
        version=version("shoal"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        responses={
            "4XX": {"description": "The request was refused.", "content": problem},
            "5XX": {"description": "The server or its store failed.", "content": problem},
        },
    )
    problems.install(app)
    for module in (
        *(ingest, clusters, events, outliers, points, streams, windows),
        *(jobs, keys, health),
    ):
        app.include_router(module.router, dependencies=[Depends(check_query)])
    app.include_router(dashboard.router)
    return Gate(app)


async def _start(config: Config, store: Store, stack: AsyncExitStack) -> Services:
    stack.push_async_callback(store.close)
    key = config.api_key.get_secret_value() if config.api_key else None
    if key is None and not is_loopback(config.host):
        key = await shared_key(store)
        log.info("%s is not loopback, so clients need a key. `shoal key` prints it.", config.host)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(threads.THREADS))
    cache = 10**6 * (config.cache_megabytes or 0) or memory.total_bytes() // (4 * config.workers)
    registry = Streams(store, cache)
    eraser = Eraser(registry, partial(withdraw_jobs, store))
    services = Services(store, registry, Jobs(store, config), key, Keys(store.records), eraser)
    stack.push_async_callback(services.jobs.close)
    stack.push_async_callback(services.streams.close)
    await asyncio.to_thread(stream_algos.warm_up)
    if config.webhook_url:
        stack.push_async_callback(Alerts(services.streams, Webhook(config)).close)
    background = (
        OpenIncidents(services.streams).run(),
        services.streams.run_housekeeping(),
        services.eraser.run(),
        services.load.end_stalled(),
        memory.collect_garbage(),
        _drain(services),
    )
    stack.push_async_callback(tasks.stop, [asyncio.create_task(work) for work in background])
    sys.setswitchinterval(0.001)  # a request waits this long for a busy thread's GIL, many times
    gc.set_threshold(50_000)  # or decoding a large JSON batch is mostly collections
    gc.freeze()  # or every full collection walks all the imported modules, and stalls requests
    where = "Redis" if config.redis_url else config.data_dir.resolve()
    host = f"[{config.host}]" if ":" in config.host else config.host
    log.info("Shoal is at http://%s:%d and keeps its streams in %s", host, config.port, where)
    return services


async def _drain(services: Services) -> None:
    """At a stop signal, end the event feeds and jobs, whose requests uvicorn would wait for."""
    loop = asyncio.get_running_loop()

    def listen(number: signal.Signals) -> None:
        previous: Any = signal.getsignal(number)

        def handle(number: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(services.stopping.set)
            previous(number, frame)

        if callable(previous):
            signal.signal(number, handle)

    if threading.current_thread() is threading.main_thread():
        listen(signal.SIGINT)
        listen(signal.SIGTERM)
    await services.stopping.wait()
    await services.jobs.abandon()
