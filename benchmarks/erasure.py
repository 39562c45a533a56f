"""Times erasures from a full default stream, while single points keep arriving."""

import argparse
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

import shoal
from tests.service.processes import RedisServer, ShoalServer

POINTS = 1_000_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=8)
    parser.add_argument("--store", choices=["sqlite", "redis"], default="sqlite")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    count = min(POINTS, 2**25 // options.features)
    with ExitStack() as stack:
        folder, settings = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if options.store == "redis":
            settings["redis_url"] = stack.enter_context(RedisServer(folder / "redis")).url
        server = stack.enter_context(ShoalServer(folder, **settings))
        stream = stack.enter_context(shoal.Client(server.url)).stream("s")
        centers = rng.normal(0, 5, (10, options.features))
        rows = pd.DataFrame(
            centers[rng.integers(10, size=count)] + rng.normal(size=(count, options.features))
        )
        rows = rows.add_prefix("x").assign(id=[f"user-{i}" for i in range(count)], note="some text")
        stream.send(rows, labels=False)
        point, waits, done = rows[:1].to_dict("records")[0], [], threading.Event()

        def feed():
            while not done.wait(0.005):
                began = time.perf_counter()
                stream.request("POST", "/points", json=point)
                waits.append(time.perf_counter() - began)

        threading.Thread(target=feed).start()
        stack.callback(time.sleep, 1)
        stack.callback(done.set)
        for many in (1, 1, 100, 5000):
            ids = (
                rows.id[count // 2 + rng.choice(count // 2, 1)]
                if many == 1
                else rows.id.sample(many)
            )
            waits.clear()
            began = time.perf_counter()
            erased = stream.erase(ids)
            print(
                f"{erased:,} erased in {time.perf_counter() - began:.2f} s; {len(waits)} points "
                f"came meanwhile, and the slowest took {max(waits, default=0):.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
