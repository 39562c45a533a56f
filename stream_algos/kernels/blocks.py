"""Points stored feature by feature in blocks of LANES, for measuring all against a few centres."""

from typing import Any

from stream_algos.kernels.jit import inlined, lean_kernel
from stream_algos.kernels.simd import LANES, aligned_zeros, lesser, load_row, store
from stream_algos.validation import Floats, Ints


def blocks_of(points: Floats, rows: Ints) -> Floats:
    """These rows, as (blocks, d, LANES). Spare lanes are 0."""
    blocks = aligned_zeros((-(-len(rows) // LANES), points.shape[1], LANES))
    _fill(points, rows, blocks)
    return blocks


@lean_kernel
def _fill(points: Floats, rows: Ints, blocks: Floats) -> None:
    for x, i in enumerate(rows):
        block, point, lane = blocks[x // LANES], points[i], x % LANES
        for j in range(len(point)):
            block[j, lane] = point[j]


@inlined
def measure_block(block: Floats, centers: Floats, offsets: Floats, out: Floats) -> None:
    """Fill row k of `out` with the block's squared distances to centre k, plus `offsets[k]`."""
    for first in range(0, len(centers), 2):  # each load serves two centres
        second = min(first + 1, len(centers) - 1)
        a, b, feature = centers[first], centers[second], load_row(block, 0)
        to_a, to_b = feature - a[0], feature - b[0]
        sum_a, sum_b = to_a * to_a + offsets[first], to_b * to_b + offsets[second]
        for j in range(1, len(block)):
            feature = load_row(block, j)
            to_a, to_b = feature - a[j], feature - b[j]
            sum_a, sum_b = sum_a + to_a * to_a, sum_b + to_b * to_b
        store(out, first * LANES, first * LANES + LANES, sum_a)
        store(out, second * LANES, second * LANES + LANES, sum_b)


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
