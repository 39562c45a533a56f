"""The demo's points: a scene that repeats, with every kind of event in each round."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
