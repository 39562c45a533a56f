"""Two replicas on a real Redis Cluster of three shards."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import redis

from service.config import Config
from service.stores.redis.calls import CONNECTIONS
from tests.faults import hasty
from tests.faults.audit import audit, audit_log, redis_log
from tests.faults.traffic import SETTINGS, Traffic
from tests.service.conftest import serving
from tests.service.processes import RedisCluster, ShoalServer
from tests.service.samples import Stream

NAMES = ["b", "c", "a"]  # one on each shard, in order


def test_a_reshard_and_a_restart_under_load_lose_nothing(tmp_path, monkeypatch):
    hasty.hurry(monkeypatch.setattr)
    with RedisCluster(tmp_path) as cluster:
        config, nodes = Config(redis_url=cluster.url, job_workers=0), cluster.nodes
        with serving(config) as one, serving(config) as other:
            streams = {name: Stream(one, name, **SETTINGS) for name in NAMES}

            def homes():
                return [[n for n in NAMES if node.call("KEYS", f"*{{{n}}}*")] for node in nodes]

            def listed():
                assert [s["name"] for s in other.get("/v1/streams").json()["streams"]] == sorted(
                    NAMES
                )

            assert homes() == [["b"], ["c"], ["a"]]
            with Traffic([one, other], NAMES, clients=6) as traffic:
                for shard, name in enumerate(NAMES):
                    traffic.wait_for(100)
                    slot, target = redis.crc.key_slot(name.encode()), nodes[(shard + 1) % 3]
                    cluster.move_slot(
                        slot, nodes[shard], target, lambda: listed() or time.sleep(0.02)
                    )
                assert homes() == [["a"], ["b"], ["c"]]

                nodes[1].kill()
                assert one.get("/v1/streams/b").status_code == 503
                nodes[1].start()
                traffic.wait_for(100)

            for name, stream in streams.items():
                audit(stream, traffic.ledgers[name])
                read_log = partial(redis_log, cluster.url, name, redis.RedisCluster)
                audit_log(Stream(other, name), traffic.ledgers[name], read_log)


def test_a_shard_that_hangs_holds_up_no_other(tmp_path):
    with (
        RedisCluster(tmp_path) as cluster,
        ShoalServer(tmp_path, redis_url=cluster.url) as server,
        server.client() as client,
        ThreadPoolExecutor(CONNECTIONS + 8) as pool,
    ):
        hung, healthy = Stream(client, "b"), Stream(client, "c")
        for stream in (hung, healthy):
            stream.post([1, 2])
        cluster.nodes[0].process.send_signal(signal.SIGSTOP)
        try:
            stuck = [pool.submit(hung.get) for _ in range(CONNECTIONS + 8)]
            time.sleep(1)
            assert [healthy.post([1, 2])["seq"] for _ in range(3)] == [1, 2, 3]
            assert client.get("/readyz").is_success
            assert not any(call.done() for call in stuck)
        finally:
            cluster.nodes[0].process.send_signal(signal.SIGCONT)
        for node in cluster.nodes:
            node.call("CONFIG", "SET", "maxmemory", 1)
        assert client.get("/readyz").status_code == 503
