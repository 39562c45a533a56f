"""Many clients that write and read at once, retry as the API asks, and remember every answer."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import httpx2

from tests.service.processes import wait_until

HALF_LIFE = 150
SETTINGS = {"half_life": HALF_LIFE, "denstream": {"max_micro_clusters": 60}, "kmeans": {"k": 3}}
PATIENCE_SECONDS = 200
MOST_REQUESTS = 20_000  # of one client


@dataclass
class Ledger:
    """What the clients of one stream were told."""

    posts: list = field(default_factory=list)  # key, rows and answer
    clusters: list = field(default_factory=list)
    events: list = field(default_factory=list)
    incidents: list = field(default_factory=list)
    frames: list = field(default_factory=list)
    erasures: list = field(default_factory=list)  # ids, the count, and the points found afterwards


class Traffic:
    """Runs from `with` to its end, when each client sees its last request through.

    `servers` are HTTP clients, which the threads share. They erase from the streams in `erasing`.
    """

    def __init__(self, servers, streams, clients=12, seed=0, erasing=()):
        self.ledgers = {name: Ledger() for name in streams}
        self.retries = self.erasures_retried = 0
        self.answered = [0] * clients
        self._servers, self._seed, self._erasing = servers, seed, erasing
        self._stopping, self._abandoned = threading.Event(), False
        self._pool = ThreadPoolExecutor(clients)

    def __enter__(self):
        self._clients = [self._pool.submit(self._client, n) for n in range(len(self.answered))]
        return self

    def __exit__(self, failure, *_):
        self._abandoned = failure is not None
        self._stopping.set()
        self._pool.shutdown()
        if not failure:
            self._check()

    def wait_for(self, requests):
        """Wait until that many more requests have been answered."""
        goal = sum(self.answered) + requests
        wait_until(lambda: self._check() or sum(self.answered) >= goal, PATIENCE_SECONDS)

    def _check(self):
        for client in self._clients:
            if client.done():
                client.result()

    def _client(self, number):
        rng, keys = random.Random(f"{self._seed} {number}"), itertools.count()
        client = self._servers[number % len(self._servers)]
        while not self._stopping.is_set() and self.answered[number] < MOST_REQUESTS:
            name, ledger = rng.choice(list(self.ledgers.items()))
            path, draw = f"/v1/streams/{name}", rng.random()
            if draw < 0.07:
                ledger.clusters.append(self._call(client, "GET", f"{path}/clusters"))
            elif draw < 0.1:
                ledger.events += self._call(client, "GET", f"{path}/events")["events"]
            elif draw < 0.12:
                ledger.incidents += self._call(client, "GET", f"{path}/incidents")["incidents"]
            elif draw < 0.13:
                ledger.frames += self._call(client, "GET", f"{path}/history")["frames"][-20:]
            elif draw > 0.96 and name in self._erasing and ledger.posts:
                posts = [ledger.posts[-1], rng.choice(ledger.posts[:50]), rng.choice(ledger.posts)]
                body = {"ids": sorted({rng.choice(rows)["id"] for _, rows, _ in posts})}
                count = self._call(client, "DELETE", f"{path}/points", body)["erased"]
                found = self._call(client, "POST", f"{path}/points/find", body)["points"]
                ledger.erasures.append((body["ids"], count, found))
            else:
                if draw < 0.23 and ledger.posts:  # as if its answer had been lost on the way
                    key, rows, _ = rng.choice(ledger.posts)
                else:
                    key = f"{number}-{next(keys)}"
                    rows = _rows(rng, key, era=len(ledger.posts) // 50)
                body, headers = rows if rows[1:] else rows[0], {"Idempotency-Key": key}
                answer = self._call(client, "POST", f"{path}/points", body, headers)
                ledger.posts.append((key, rows, answer))
            self.answered[number] += 1

    def _call(self, client, method, path, body=None, headers=None):
        deadline, retried = time.monotonic() + PATIENCE_SECONDS, False
        while time.monotonic() < deadline and not self._abandoned:
            try:
                response = client.request(method, path, json=body, headers=headers)
            except httpx2.TransportError:
                pass
            else:
                if response.status_code not in (502, 503):
                    assert response.status_code == 200, f"{method} {path}: {response.text}"
                    return response.json()
            self.retries += 1
            self.erasures_retried += method == "DELETE" and not retried
            retried = True
            time.sleep(0.1)
        raise AssertionError(f"{method} {path} was never answered")


def _rows(rng, key, era):
    """Points of three blobs, of which one dies and another is born with each era."""
    rows = []
    for i in range(rng.choice([1, 1, 1, 2, 5, 30])):
        place = era + rng.randrange(3)
        x, y = 10 * (place % 5), 10 * (place % 7)
        rows.append({"id": f"{key}-{i}", "x": rng.gauss(x, 0.5), "y": rng.gauss(y, 0.5)})
    return rows
