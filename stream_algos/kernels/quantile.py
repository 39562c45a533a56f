"""A weighted quantile by selection, which is several times as fast as sorting."""

import numpy as np

from stream_algos.kernels.jit import inner
from stream_algos.validation import Floats


@inner
def weighted_quantile(values: Floats, weights: Floats, wanted: float, spare: Floats) -> float:
    """The least value with `wanted` weight at or below it, or else the greatest.

    It overwrites `values` and `spare`, which are as long as `weights`.
    """
    count, pivot, held = len(values), values[0], weights
    while count:
        a, b, c = values[0], values[count // 2], values[count - 1]
        pivot, under, equal = max(min(a, b), min(max(a, b), c)), 0.0, 0.0
        for i in range(count):
            under += held[i] * (values[i] < pivot)
            equal += held[i] * (values[i] == pivot)
        if under < wanted <= under + equal:
            break
        sign, kept = 1.0 if under < wanted else -1.0, np.uint64(0)
        wanted -= (under + equal) * (under < wanted)
        for i in range(count):
            value = values[i]
            values[kept], spare[kept] = value, held[i]
            kept += np.uint64(sign * value > sign * pivot)
        count, held = int(np.int64(kept)), spare
    return float(pivot)
