"""Feeds the server that `shoal demo` starts."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import psutil

from service.cli.output import tell
from service.config import Config
from service.demo import SETTINGS, STEP_POINTS, STEP_SECONDS, scene
from service.stores.opening import stored_key
from shoal.client import Client
from shoal.errors import ShoalError

STREAM = "demo"


@contextmanager
def feeding(config: Config) -> Iterator[None]:
    """Feed the server that this process starts meanwhile."""
    stop = threading.Event()
    feeder = threading.Thread(target=_feed, args=(config, stop), daemon=True)
    feeder.start()
    try:
        yield
    finally:
        stop.set()
        feeder.join(5)


def _feed(config: Config, stop: threading.Event) -> None:
    rng, step, told = np.random.default_rng(0), 0, False
    while not stop.wait(0.2):
        if not (url := _own_url()):
            continue
        key = config.api_key.get_secret_value() if config.api_key else None
        with (
            suppress(ShoalError),
            Client(url, key or asyncio.run(stored_key(config)), retry_for=0) as client,
        ):
            stream = client.stream(STREAM, **({} if told else SETTINGS))
            if not told:
                tell(f"Open {url}/ to watch the stream {STREAM!r}. Ctrl-C ends the demo.")
                if not key and asyncio.run(stored_key(config)):
                    tell(f"`shoal key --data-dir {config.data_dir}` prints its key.")
            told, due = True, time.monotonic()
            while not stop.wait(max(0, due - time.monotonic())):
                points = scene(step * STEP_SECONDS, STEP_POINTS, rng)
                # If someone deletes the stream, the next points create it again with the defaults.
                if not stream.send(points, labels=False).seq:
                    stream.update(**SETTINGS)
                step, due = step + 1, max(due + STEP_SECONDS, time.monotonic() - 1)


def _own_url() -> str | None:
    """Where this process listens. If the port is someone else's, their server is left alone."""
    for socket in psutil.Process().net_connections("tcp"):
        if socket.status == psutil.CONN_LISTEN and socket.laddr:
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(socket.laddr.ip, socket.laddr.ip)
            return f"http://{f'[{host}]' if ':' in host else host}:{socket.laddr.port}"
    return None
