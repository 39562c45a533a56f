"""Points stored feature by feature in blocks of LANES, so that each lane works on one."""

from typing import Any

from stream_algos.kernels.jit import inlined, lean_kernel
from stream_algos.kernels.simd import LANES, aligned_zeros, lesser
from stream_algos.validation import Floats


def blocks_of(points: Floats) -> Floats:
    """The points as (blocks, d, LANES). Spare lanes are 0."""
    blocks = aligned_zeros((-(-len(points) // LANES), points.shape[1], LANES))
    _fill(points, blocks)
    return blocks


@lean_kernel
def _fill(points: Floats, blocks: Floats) -> None:
    for x, point in enumerate(points):
        block, lane = blocks[x // LANES], x % LANES
        for j in range(len(point)):
            block[j, lane] = point[j]


@inlined
def falling(x: Any) -> Any:
    """exp(-min(x, 50)) in each lane, to seven digits or more, for x that are not negative."""
    y = lesser(x, 50.0) * (-1 / 256)
    power = y * (1 / 5040) + 1 / 720
    for term in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        power = power * y + term
    for _ in range(8):
        power = power * power
    return power
