"""One server holds 10,000 streams in bounded memory."""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.footprint import HEADINGS, STORES, measured_server, row
from benchmarks.workloads import blobs

CLIENTS = 16
STEPS = 5


def run(store, streams, points):
    print(f"\n{store}: the most taken while streams of {points} points are created")
    print(f"{'streams':>12}{HEADINGS}")
    body = json.dumps(blobs(points, 8, k=3)[0].tolist())
    with (
        measured_server(store) as (server, sizes),
        server.client() as client,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):

        def create(n):
            client.post(f"/v1/streams/s{n}/points?labels=false", content=body).raise_for_status()

        for step in np.array_split(np.arange(streams), STEPS):
            peaks = [sizes() for n, _ in enumerate(pool.map(create, step)) if n % 50 == 0]
            print(f"{step[-1] + 1:12,}{row(np.max(peaks, axis=0))}", flush=True)

        began = time.perf_counter()
        assert len(client.get("/v1/streams").json()["streams"]) == streams
        print(f"listing them: {1000 * (time.perf_counter() - began):.0f} ms")
        began = time.perf_counter()
        for n in range(100):
            assert client.get(f"/v1/streams/s{n}/clusters").json()["seen"] == points
        print(f"the clusters of one of the first: {10 * (time.perf_counter() - began):.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=STORES, help="default: each in turn")
    parser.add_argument("--streams", type=int, default=10_000)
    parser.add_argument("--points", type=int, default=100, help="in each stream")
    options = parser.parse_args()
    for store in [options.store] if options.store else STORES:
        run(store, options.streams, options.points)


if __name__ == "__main__":
    main()
