"""Starts a server: checks its set-up, compiles the kernels, and hands over to uvicorn."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from multiprocessing.process import BaseProcess
from typing import Any

import uvicorn
from pydantic import SecretStr

import stream_algos
from service import logs
from service.config import Config
from service.stores.opening import open_store
from shoal import limits
from shoal.errors import StartupError

log = logging.getLogger("shoal")

DRAIN_SECONDS = 20
_LOAD_SECONDS = 2


def serve(config: Config) -> None:
    """Serve until SIGINT or SIGTERM. Raises StartupError if the set-up cannot work."""
    logs.configure(config.log_format)
    # For a signal before uvicorn starts, and for the one that it raises again once it has drained.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if config.workers > 1 and config.redis_url is None:
        raise StartupError("Only one process can use a SQLite folder: --workers needs --redis-url.")
    _allow_open_files()
    _check_address(config)
    asyncio.run(_check_store(config))
    _load_kernels(config)

    # Each worker builds its own application from the environment.
    for name, value in config:
        if value is not None:
            secret = isinstance(value, SecretStr)
            os.environ[f"SHOAL_{name.upper()}"] = value.get_secret_value() if secret else str(value)
    with ExitStack() as stack:
        if config.workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="shoal-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            "service.server:application",
            factory=True,
            host=config.host,
            port=config.port,
            workers=config.workers,
            lifespan="on",
            http="service.api.protocol:Http11",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            # Longer than any hold on the GIL. Replacing a worker that dies can also take this long.
            timeout_worker_healthcheck=30,
        )


def application() -> Any:
    from service.api.app import create_app  # after the metrics' folder is known

    config = Config()
    logs.configure(config.log_format)
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(supervisor,), daemon=True).start()
    return create_app(config)


def _stop_after(supervisor: BaseProcess) -> None:
    """A worker that outlived a killed supervisor would keep its successor off the port."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _allow_open_files() -> None:
    """The usual limit of 1,024 would refuse connections before Shoal's own limits answer 429."""
    if sys.platform != "win32":
        import resource

        wanted = 2 * (limits.REQUESTS_IN_FLIGHT + limits.EVENT_FEEDS)
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(wanted, hard)), hard))


def _load_kernels(config: Config) -> None:
    """A slow load means a first start: then the jobs' kernels are compiled too, on another core."""

    def compile_for_jobs() -> None:
        log.info("Compiling the kernels. Only the first start does, for about half a minute.")
        if config.job_workers:
            subprocess.run([sys.executable, "-P", "-c", "import offline; offline.warm_up()"])

    slow = threading.Timer(_LOAD_SECONDS, compile_for_jobs)
    slow.daemon = True
    slow.start()
    stream_algos.warm_up()
    slow.cancel()
    slow.join()


def _check_address(config: Config) -> None:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        socket.create_server((config.host, config.port), family=family).close()
    except OSError as error:
        raise StartupError(
            f"Cannot listen on {config.host}:{config.port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None


async def _check_store(config: Config) -> None:
    await (await open_store(config)).close()
