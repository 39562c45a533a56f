"""Random numbers that every replica draws alike."""

import numpy as np

from stream_algos.kernels.jit import inner


@inner
def uniform(n: int) -> float:
    """The nth number in [0, 1) of a fixed random sequence (SplitMix64)."""
    z = np.uint64(n + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
