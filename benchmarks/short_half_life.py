"""Prints the points a second that the `stream_algos` on the path learns at a half-life of 200.

It is run as a file, so that `benchmarks.online` can point it at another checkout.
"""

import time

from workloads import blobs

from stream_algos import DenStream

if __name__ == "__main__":
    points, times = blobs(100_000, 8, noise=0.05)[0], []
    for _ in range(3):  # the first also loads the kernels
        start = time.perf_counter()
        DenStream(200).partial_fit(points)
        times.append(time.perf_counter() - start)
    print(len(points) / min(times))
