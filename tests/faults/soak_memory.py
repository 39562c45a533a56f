"""Mixed traffic, with refusals and outages: `python -m tests.faults.soak_memory --minutes 10`.

Each round is the same, and on Redis ends with it killed, full or stopped for a while. The soak
fails if the server holds a tenth more in the last third of the rounds than in the middle third.
"""

import argparse
import itertools
import json
import random
import signal
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
import numpy as np
import psutil

from tests.faults.audit import require
from tests.service.processes import RedisServer, ShoalServer
from tests.service.samples import Stream, blobs

CLIENTS = 6
CALM_SECONDS, OUTAGE_SECONDS = 8, 2
ALLOWED_GROWTH = 1.1
READS = ("/clusters?describe=true", "/outliers", "/points", "/micro-clusters", "/events", "/backup")
SETTINGS = {"retention": {"points": 5000}, "denstream": {"max_micro_clusters": 200}}


def requests_of(client):
    """Each kind of request, as a function of a random generator."""
    narrow, wide = (Stream(client, name, **SETTINGS) for name in ("narrow", "wide"))
    brief, keys = Stream(client, "brief"), itertools.count()
    few = blobs([(0, 0), (9, 9)], 100)[0]
    many = json.dumps(blobs(np.eye(4, 256) * 9, 250)[0].tolist())  # 5 MB

    def post(stream, body, key=None):
        return stream.send("POST", "/points", body, headers={"Idempotency-Key": key} if key else {})

    def hang_up(_):
        with client.stream("GET", f"{wide.path}/points") as response:
            return response

    return [
        lambda rng: post(narrow, rng.choice(few), str(next(keys))),
        lambda rng: post(narrow, few),
        lambda rng: post(wide, many),
        lambda rng: post(wide, many, "the same key"),
        lambda rng: post(wide, many[:-1] + ", [1]]"),
        lambda rng: post(wide, many[:-1]),
        lambda rng: wide.send("POST", "/predict", many),
        lambda rng: rng.choice([narrow, wide]).send("GET", rng.choice(READS)),
        lambda rng: wide.send(rng.choice(["PUT", "DELETE"]), "/windows/w", {"last": 1000}),
        lambda rng: post(brief, few) if rng.random() < 0.7 else brief.send("DELETE", ""),
        hang_up,
    ]


def outage(redis, turn):
    begin, end = [
        (redis.kill, redis.start),
        [lambda n=n: redis.call("CONFIG", "SET", "maxmemory", n) for n in (1, 0)],
        [lambda s=s: redis.process.send_signal(s) for s in (signal.SIGSTOP, signal.SIGCONT)],
    ][turn % 3]
    begin()
    time.sleep(OUTAGE_SECONDS)
    end()


def soak(folder, store, rounds):
    """Returns the server's median megabytes in each round, and a count of the answers."""
    sizes, answers, stopping = [], [Counter() for _ in range(CLIENTS)], threading.Event()
    with ExitStack() as stack:
        redis = store == "redis" and stack.enter_context(RedisServer(folder / "redis"))
        server = ShoalServer(folder, **({"redis_url": redis.url} if redis else {}))
        requests = requests_of(stack.enter_context(stack.enter_context(server).client()))
        process = psutil.Process(server.process.pid)

        def send(number):
            rng = random.Random(number)
            while not stopping.is_set():
                with suppress(httpx2.TransportError):  # a download that an outage cut off
                    answers[number][rng.choice(requests)(rng).status_code] += 1

        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        stack.callback(stopping.set)
        clients = [pool.submit(send, number) for number in range(CLIENTS)]
        for turn in range(rounds):
            seen = []
            for _ in range(CALM_SECONDS * 4):
                time.sleep(0.25)
                seen.append(process.memory_info().rss / 1e6)
            sizes.append(statistics.median(seen))
            print(f"round {turn + 1}: {sizes[-1]:.0f} MB", flush=True)
            outage(redis, turn) if redis else time.sleep(OUTAGE_SECONDS)
        stopping.set()
        for client in clients:
            client.result()
    return sizes, sum(answers, Counter())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--store", choices=["redis", "sqlite"], default="redis")
    options = parser.parse_args()
    third = max(1, round(options.minutes * 20 / (CALM_SECONDS + OUTAGE_SECONDS)))
    with tempfile.TemporaryDirectory(prefix="shoal-soak-") as folder:
        sizes, answers = soak(Path(folder), options.store, 3 * third)
    middle, last = statistics.median(sizes[third:-third]), statistics.median(sizes[-third:])
    print(f"{middle:.0f} MB, then {last:.0f} MB. Answers: {dict(sorted(answers.items()))}")
    require(not answers[500], "the server meets no surprise")
    require(last <= ALLOWED_GROWTH * middle, "memory stays flat")


if __name__ == "__main__":
    main()
