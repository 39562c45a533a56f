"""Times many streams at once: batches routed `by` a device, and single points spread over streams.

python -m benchmarks.fleets          everything
python -m benchmarks.fleets routed   some of it
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from benchmarks.footprint import STORES
from benchmarks.serving import (
    ARROW,
    as_json,
    beside_empty_route,
    caller,
    empty_route,
    run_chosen,
    seconds_of,
    shoal,
    stream_of,
)
from shoal.points.formats import arrow_ipc

DEVICES, STREAMS = 1000, 700


def send(server, path, some):
    with caller(server) as call:
        for body in some:
            call("POST", path, body, ARROW)


def routed():
    """Labelled Arrow batches of 16 features by 1,000 devices, beside one stream. Target: 0.4x."""
    rng, points, used = np.random.default_rng(0), stream_of(2_100_000, 16), 0

    def bodies(devices, size):
        nonlocal used
        rows = points[used : (used := used + len(devices))]
        vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), 16)
        table = pa.table({"device": devices, "x": vectors})
        return [
            arrow_ipc.write(table[start : start + size]) for start in range(0, len(table), size)
        ]

    def compare(title, rows, size):
        some = bodies(rng.integers(DEVICES, size=rows), size)
        for store, server in servers.items():
            one, ours = (
                rows / seconds_of(send, server, f"{n}/points", some) for n in ("one", "fleet")
            )
            rates = f"{ours:,.0f} points/s beside {one:,.0f}: {ours / one:.2f}x"
            print(f"  {store:6} {title:23} {size:7,} a batch: {rates}")

    with shoal("sqlite") as sqlite, shoal("redis") as redis:
        servers = dict(zip(STORES, (sqlite, redis), strict=True))
        warm_up = bodies(np.zeros(100_000, int), 100_000)
        for server in servers.values():
            with caller(server) as call:
                call("PUT", "one", '{"features": ["x"]}')
                call("PUT", "fleet", '{"features": ["x"], "by": "device"}')
            send(server, "one/points", warm_up)
        compare("new members", 100_000, 100_000)
        # Ages over one doubling, so that members refresh at different times, as in any real fleet.
        past = bodies(
            np.arange(DEVICES).repeat(np.geomspace(900, 1900, DEVICES).astype(int)), 100_000
        )
        with ThreadPoolExecutor() as both:
            list(both.map(lambda s: send(s, "fleet/points?labels=false", past), servers.values()))
        compare("of 1,000 to 2,000 rows", 300_000, 100_000)
        compare("then", 100_000, 10_000)


def spread():
    """One labelled point per POST over 700 streams, beside an empty route. Target: 1.2x."""
    past, points = np.split(stream_of(320_000, 2), [200_000])
    with empty_route() as empty, shoal("sqlite") as sqlite, shoal("redis") as redis:
        for server in (sqlite, redis):
            with caller(server) as call:  # a new stream refreshes every few points
                for i in range(STREAMS):
                    call("POST", f"load-{i}/points?labels=false", as_json(past[i::STREAMS]))
        beside_empty_route((empty, sqlite, redis), points, streams=STREAMS)


if __name__ == "__main__":
    run_chosen(__doc__, routed, spread)
