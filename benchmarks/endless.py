"""Memory and disk level off on a stream that runs to ten times the default retention."""

import argparse
import io

import numpy as np

from benchmarks.footprint import HEADINGS, STORES, measured_server, row
from benchmarks.workloads import blobs
from service.settings import Retention

BATCH = 10_000


def run(store, times, dimensions):
    kept = Retention().points
    print(f"\n{store}: the most taken during each {kept:,} points of {dimensions} dimensions")
    print(f"{'points':>12}{HEADINGS}")
    with measured_server(store) as (server, sizes), server.client() as client:
        for lap in range(times):
            # Each lap has new clusters, so the models must also let go of the old ones.
            points, peak = blobs(kept, dimensions, noise=0.01, seed=lap)[0], 0
            for start in range(0, kept, BATCH):
                np.save(body := io.BytesIO(), points[start : start + BATCH])
                client.post(
                    "/v1/streams/endless/points?labels=false",
                    content=body.getvalue(),
                    headers={"Content-Type": "application/x-npy"},
                ).raise_for_status()
                peak = np.maximum(peak, sizes())
            print(f"{client.get('/v1/streams/endless').json()['seen']:12,}{row(peak)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=STORES, help="default: each in turn")
    parser.add_argument("--times", type=int, default=10, help="the default retention")
    parser.add_argument("--dimensions", type=int, default=8)
    options = parser.parse_args()
    for store in [options.store] if options.store else STORES:
        run(store, options.times, options.dimensions)


if __name__ == "__main__":
    main()
