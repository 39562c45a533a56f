"""Kills a server and its Redis under load, from outside, and audits what they come back with."""

import multiprocessing
import random
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial

from tests.faults import hasty
from tests.faults.audit import audit, audit_erasure, audit_log, redis_log, require, sqlite_log
from tests.faults.traces import raw_folder, raw_redis
from tests.faults.traffic import PATIENCE_SECONDS, SETTINGS, Traffic
from tests.service.processes import RedisServer, ShoalServer, wait_until
from tests.service.samples import Stream

VICTIMS = {"sqlite": [["server"]], "redis": [["server"], ["redis"], ["redis", "server"]]}


# A new process spends seconds on imports and kernels. This forks each server from one that has
# done that and nothing else: it has never opened a store.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.warmed"])


class _Forked(_FORKS.Process):
    """With as much of Popen as a server needs."""

    wait = _FORKS.Process.join

    def poll(self):
        return self.exitcode


class HastyServer(ShoalServer):
    def __init__(self, folder, bug="", **settings):
        super().__init__(folder, **settings)
        self.bug = bug
        self.log.touch()

    def launch(self, command, env=None):
        self.process = _Forked(target=hasty.serve, args=(command[3:], env, self.log, self.bug))
        self.process.start()


def kill_and_restart(processes, store, turn, rng):
    """After a random pause, the victims whose turn it is. Returns counts of the kills."""
    time.sleep(rng.uniform(0, 0.3))
    victims = VICTIMS[store][turn % len(VICTIMS[store])]
    for name in victims:
        processes[name].kill()
    for name in victims:
        processes[name].start()
    return Counter(f"kills of {name}" for name in victims)


def crash(folder, store, rounds, seed=0, bug="", clients=16):
    """Run rounds of load, kill -9 and restart on three new streams. Returns counts of the run."""
    rng, counts = random.Random(seed), Counter()
    with ExitStack() as stack:
        processes, settings, read_log = {}, {}, partial(sqlite_log, folder / "data")
        read_raw = partial(raw_folder, folder / "data")
        if store == "redis":
            # The low threshold has Redis rewrite its append-only file during the run.
            redis = RedisServer(folder / "redis", "--auto-aof-rewrite-min-size", "256kb")
            processes["redis"] = stack.enter_context(redis)
            settings, read_log = {"redis_url": redis.url}, partial(redis_log, redis.url)
            read_raw = partial(raw_redis, redis.url)
        processes["server"] = server = stack.enter_context(HastyServer(folder, bug, **settings))
        client = stack.enter_context(server.client())
        whole = Stream(client, "whole", **SETTINGS)
        trimmed = Stream(client, "trimmed", **SETTINGS, retention={"points": 50})
        erased = Stream(client, "erased", **SETTINGS)

        names = ["whole", "trimmed", "erased"]
        with Traffic([client], names, clients, seed, erasing=["erased"]) as traffic:
            traffic.wait_for(300)
            if "incidents" in bug:  # which shows only once a snapshot has one
                wait_until(lambda: traffic.ledgers["whole"].incidents, PATIENCE_SECONDS)
                traffic.wait_for(150)
            erased.call("PUT", "/windows/early", {})
            for turn in range(rounds):
                counts += kill_and_restart(processes, store, seed + turn, rng)
                # Now and then the next kill comes while the streams are still being recovered.
                traffic.wait_for(rng.choice([0, 100, 100]) if turn + 1 < rounds else 225)

        counts["points"] += audit(whole, traffic.ledgers["whole"])
        counts["points"] += audit(trimmed, traffic.ledgers["trimmed"])
        audit_log(whole, traffic.ledgers["whole"], partial(read_log, "whole"))
        reads = partial(read_log, "erased"), read_raw
        points, counts["points erased"] = audit_erasure(erased, traffic.ledgers["erased"], *reads)
        counts["points"] += points
        counts["erasures retried"] = traffic.erasures_retried
        require("Traceback" not in server.log.read_text(), "the server meets no surprise")
        counts["retries"] = traffic.retries
        counts["events"] = whole.get("/events")["latest"] + trimmed.get("/events")["latest"]
        for stream in whole, trimmed:
            counts["incidents"] += len(stream.get("/incidents")["incidents"])
            counts["frames"] += len(stream.get("/history")["frames"])
        counts["entries trimmed"] = read_log("trimmed")[0][0] - 1
        require(counts["entries trimmed"], "snapshots and trims happen during the run")
    return counts
