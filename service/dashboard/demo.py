"""Points for the welcome's demo. The page sends them on, as any other client would."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from service import demo
from service.api.context import reply

router = APIRouter(prefix="/dashboard")


@router.get("/demo")
def get_demo(seen: Annotated[int, Query(ge=0, le=2**53)] = 0) -> Response:
    """The demo's settings, and the second of its points that follows the first `seen`."""
    first, rng = seen // demo.STEP_POINTS, np.random.default_rng(seen)
    moments = (first + np.arange(round(1 / demo.STEP_SECONDS))) * demo.STEP_SECONDS
    points = [point for at in moments for point in demo.scene(at, demo.STEP_POINTS, rng)]
    return reply({"settings": demo.SETTINGS, "points": points})
