"""Kills under a fleet's traffic: every row is stored once, and its feed misses nothing."""

import itertools
import random
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

from stream_algos import DenStream
from tests.faults.audit import require
from tests.faults.crashes import HastyServer, kill_and_restart
from tests.faults.traffic import HALF_LIFE, MOST_REQUESTS, SETTINGS, Traffic
from tests.service.processes import RedisServer
from tests.service.samples import Stream

PATH = "/v1/streams/fleet"


class RoutedTraffic(Traffic):
    """Client 0 follows the feed. The others send, with keys or as producers, to ever more units."""

    def __init__(self, server, clients, seed):
        super().__init__([server], [], clients, seed)
        self.posts, self.events, self.cursor = [], [], 0

    def _client(self, number):
        rng, client = random.Random(f"{self._seed} {number}"), self._servers[0]
        for sequence in itertools.takewhile(self._goes_on, range(MOST_REQUESTS)):
            if not number:
                self.follow()
                time.sleep(0.05)
                continue
            key, era = f"{number}-{sequence}", len(self.posts) // 50
            rows = [_row(rng, f"{key}-{i}", era) for i in range(rng.choice([1, 1, 1, 5, 40]))]
            headers = {"Idempotency-Key": key}
            if number % 2:
                headers = {"Shoal-Producer": str(number), "Shoal-Sequence": str(sequence)}
            for _ in range(rng.choice([1] * 9 + [2])):  # as if the answer had been lost
                body = rows if rows[1:] else rows[0]
                self.posts.append(
                    (rows, self._call(client, "POST", f"{PATH}/points", body, headers))
                )
            self.answered[number] += 1

    def _goes_on(self, _):
        return not self._stopping.is_set()

    def follow(self):
        page = {"more": True}
        while page["more"]:
            page = self._call(self._servers[0], "GET", f"{PATH}/events?after={self.cursor}")
            self.events += page["events"]
            self.cursor = page["latest"]


def _row(rng, id, era):
    place = era + rng.randrange(3)
    x, y = rng.gauss(10 * (place % 5), 0.5), rng.gauss(10 * (place % 7), 0.5)
    return {"id": id, "unit": rng.randrange(4 + era % 20), "x": x, "y": y}


def crash_a_fleet(folder, store, rounds, seed=0, bug="", clients=12):
    """Run rounds of load, kill -9 and restart on a new fleet. Returns counts of the run."""
    rng, counts = random.Random(seed), Counter()
    with ExitStack() as stack:
        processes, settings = {}, {}
        if store == "redis":
            processes["redis"] = stack.enter_context(RedisServer(folder / "redis"))
            settings = {"redis_url": processes["redis"].url}
        processes["server"] = server = stack.enter_context(HastyServer(folder, bug, **settings))
        client = stack.enter_context(server.client())
        Stream(client, "fleet", by="unit", **SETTINGS)
        with RoutedTraffic(client, clients, seed) as traffic:
            traffic.wait_for(60)
            for turn in range(rounds):
                counts += kill_and_restart(processes, store, seed + turn, rng)
                traffic.wait_for(rng.choice([0, 60, 60]) if turn + 1 < rounds else 60)
        counts["routed points"], counts["retries"] = audit_fleet(client, traffic), traffic.retries
        require("Traceback" not in server.log.read_text(), "the server meets no surprise")
    return counts


def audit_fleet(client, traffic):
    """Check a fleet that nobody is writing to. Returns how many points it has."""
    places = defaultdict(dict)
    for rows, answer in traffic.posts:
        names, seqs = (answer[name] if rows[1:] else [answer[name]] for name in ("stream", "seq"))
        for row, name, seq in zip(rows, names, seqs, strict=True):
            require(name == f"fleet:{row['unit']}", "each row goes to the member of its value")
            require(places[name].setdefault(seq, row) == row, "a seq is given to one row")
    ids = [row["id"] for rows in places.values() for row in rows.values()]
    require(len(ids) == len(set(ids)), "a row that is sent again keeps its seq")
    listed = client.get("/v1/streams", params={"prefix": "fleet:"}).json()["streams"]
    same = {s["name"]: s["seen"] for s in listed} == {n: len(rows) for n, rows in places.items()}
    require(same, "the members count the acknowledged rows, and no others")
    events = {}
    for summary in listed:
        member, name = Stream(client, summary["name"]), summary["name"]
        rows, stored = [row for _, row in sorted(places[name].items())], []
        while page := member.rows(fields="id,unit,x,y", **{"from": len(stored)}):
            stored += page
        require(stored == rows, "each row is stored at its acknowledged seq")
        model = DenStream(half_life=HALF_LIFE, features=("x", "y"), **SETTINGS["denstream"])
        model.partial_fit([[row["x"], row["y"]] for row in rows])
        centres = [found["center"] for found in member.get("/micro-clusters")["micro_clusters"]]
        same = centres == model.micro_clusters().center.tolist()
        require(same, "the micro-clusters are those of the acknowledged rows")
        is_open = any(incident["to"] is None for incident in member.get("/incidents")["incidents"])
        require(summary.get("open_incidents", 0) == is_open, "the listing has each open incident")
        events[name] = member.get("/events")["events"]
    traffic.follow()
    told = {name: [] for name in events}
    for cursor, event in enumerate(map(dict, traffic.events), 1):
        require(event.pop("cursor") == cursor, "the feed has no gap")
        told[event.pop("stream")].append(event)
    require(traffic.events and told == events, "the feed tells each member's events once, in order")
    return len(ids)
