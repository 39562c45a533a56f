"""Times many streams at once: batches routed `by` a device, and single points spread over streams.

python -m benchmarks.fleets          everything
python -m benchmarks.fleets routed   some of it
"""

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
WARM_UP, TIMED = 1_000_000, 500_000  # rows


def routed():
    """Labelled Arrow batches of 16 features by 1,000 devices, beside one stream. Target: 0.4x."""
    points = stream_of(WARM_UP + 2 * TIMED, 16)
    devices = np.random.default_rng(0).integers(DEVICES, size=len(points))

    def bodies(start, stop, size):
        for rows in (slice(first, first + size) for first in range(start, stop, size)):
            vectors = pa.FixedSizeListArray.from_arrays(points[rows].ravel(), 16)
            yield arrow_ipc.write(pa.table({"device": devices[rows], "x": vectors}))

    def send(call, name, some):
        for body in some:
            call("POST", f"{name}/points", body, ARROW)

    for store in STORES:
        with shoal(store) as server, caller(server) as call:
            call("PUT", "one", '{"features": ["x"]}')
            call("PUT", "fleet", '{"features": ["x"], "by": "device"}')
            start = 0
            for title, rows, size in [
                ("new members", WARM_UP, 100_000),
                ("then", TIMED, 100_000),
                ("then", TIMED, 10_000),
            ]:
                some, start = list(bodies(start, start + rows, size)), start + rows
                one, fleet = (rows / seconds_of(send, call, n, some) for n in ("one", "fleet"))
                print(
                    f"  {store:6} {title:11} {size:7,} rows a batch: {fleet:,.0f} points/s beside "
                    f"{one:,.0f}: {fleet / one:.2f}x"
                )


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
