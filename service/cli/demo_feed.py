"""The demo's stream: a scene that repeats, with every kind of event in each round."""

import asyncio
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from service.cli.output import tell
from service.config import Config
from service.stores.opening import stored_key
from shoal.client import Client
from shoal.errors import ShoalError

STREAM = "demo"
SETTINGS = {"half_life": 2000, "retention": {"points": 200_000}}
ROUND_SECONDS = 40
STEP_SECONDS = 0.1
STEP_POINTS = 150

_SHARES = {"ring": 5, "moon": 2, "crescent": 3, "left twin": 2, "right twin": 2, "visitor": 2}
_NOISE_SHARE = 0.08
_HAUNTS = [(88, 88), (50, 90), (12, 10)]


def scene(seconds: float, count: int, rng: np.random.Generator) -> list[dict[str, Any]]:
    """Points of the scene as it is at a moment, in a square of side 100."""
    rounds, phase = divmod(seconds / ROUND_SECONDS, 1)
    shares = _SHARES | {"noise": _NOISE_SHARE} | ({} if 0.1 < phase < 0.4 else {"visitor": 0})
    chances = np.array(list(shares.values()))
    labels = rng.choice(list(shares), count, p=chances / chances.sum())
    points = np.empty((count, 2))
    for name in shares:
        points[labels == name] = _shape(name, int(rounds), phase, np.sum(labels == name), rng)
    return [
        {"x": x, "y": y, "label": label}
        for (x, y), label in zip(points.round(3).tolist(), labels.tolist(), strict=True)
    ]


def _shape(name: str, rounds: int, phase: float, count: int, rng: np.random.Generator) -> Any:
    turn, scatter = 2 * math.pi * phase, rng.normal(size=(count, 2))

    def around(x: float, y: float, radius: float, angles: Any) -> NDArray[np.float64]:
        return np.array([x + radius * np.cos(angles), y + radius * np.sin(angles)]).T

    match name:
        case "ring":
            return around(27, 66, 19, rng.uniform(0, 2 * math.pi, count)) + 0.8 * scatter
        case "moon":
            return around(27, 66, 3, turn) + 1.6 * scatter
        case "crescent":
            angles = turn + rng.uniform(-1.2, 1.2, count)
            return around(75, 58, 13, angles) + 0.9 * scatter
        case "visitor":
            return np.array(_HAUNTS[rounds % len(_HAUNTS)]) + 2 * scatter
        case "noise":
            return rng.uniform(0, 100, (count, 2))
    # The twins rest apart, meet, rest together, and part again.
    gap = 17 * min(1, max(0, 0.5 + 0.8 * math.cos(turn)))
    return (
        around(58, 20, gap if name == "right twin" else -gap, 0.3 * math.sin(turn)) + 2.4 * scatter
    )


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
