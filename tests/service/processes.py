"""Real servers for tests, each on a free loopback port."""

import os
import random
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import httpx2
import pytest
import redis


def free_port():
    """One below those that the system hands out, so it stays free while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port


def program(name):
    """The path of a program that a test needs. Without it the test skips, except in CI."""
    if not (path := shutil.which(name)):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{name} is not installed")
    return path


def wait_until(condition, seconds=30, ignore=()):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except ignore:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() <= deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)


def http_client(url, **options):
    # Plain HTTP needs no certificates, which are slow to load.
    return httpx2.Client(base_url=url, timeout=60, trust_env=False, verify=False, **options)


class Process:
    """A server that can be killed, and started again on the same port and folder."""

    process = None

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = free_port()
        self.log = folder / f"{self.port}.log"

    def launch(self, command, env=None):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=env, stdout=log, stderr=subprocess.STDOUT
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        if self.process:
            self.kill()


class RedisServer(Process):
    durability = ("--appendonly", "yes", "--appendfsync", "always", "--save", "")

    def __init__(self, folder, *options, password=None):
        super().__init__(folder)
        self.options = (*options, "--requirepass", password) if password else options
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"

    def client(self):
        return redis.Redis.from_url(self.url)

    def call(self, *words):
        with self.client() as client:
            return client.execute_command(*words)

    def start(self, until=redis.Redis.ping):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        self.launch([program("redis-server"), *address, *self.durability, *self.options])
        with self.client() as client:
            wait_until(lambda: until(client), ignore=redis.ConnectionError)


class RedisCluster(ExitStack):
    """Three shards. `url` is that of the first."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.nodes = folder, []

    def __enter__(self):
        with ExitStack() as undo:
            for first, last in ((0, 5460), (5461, 10922), (10923, 16383)):
                self._add_node(undo, first, last)
            wait_until(lambda: all(self._is_ready(node) for node in self.nodes))
            self.push(undo.pop_all())
        self.url = self.nodes[0].url
        return self

    def move_slot(self, slot, source, target, meanwhile):
        """Reshard as redis-cli does, calling `meanwhile` after each key has moved."""
        command = ("CLUSTER", "SETSLOT", slot)
        target.call(*command, "IMPORTING", source.id)
        source.call(*command, "MIGRATING", target.id)
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 1):
            source.call("MIGRATE", "127.0.0.1", target.port, keys[0], 0, 10_000)
            meanwhile()
        for node in dict.fromkeys([target, source, *self.nodes]):
            node.call(*command, "NODE", target.id)

    def _add_node(self, stack, *slots):
        bus = free_port()
        options = ("--cluster-enabled", "yes", "--cluster-port", str(bus))
        node = stack.enter_context(RedisServer(self.folder / str(len(self.nodes)), *options))
        node.id, node.bus = node.call("CLUSTER", "MYID"), bus
        node.call("CLUSTER", "SET-CONFIG-EPOCH", len(self.nodes) + 1)
        node.call("CLUSTER", "ADDSLOTSRANGE", *slots)
        for other in self.nodes:
            node.call("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus)
        self.nodes.append(node)

    @staticmethod
    def _is_ready(node):
        return b"cluster_state:ok" in node.call("CLUSTER", "INFO")


class ShoalServer(Process):
    """`shoal serve`, with keywords as SHOAL_* settings. It runs no jobs unless asked to."""

    module = "service"

    def __init__(self, folder, *options, **settings):
        super().__init__(folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [sys.executable, "-m", self.module, "serve", "--port", str(self.port)]
        self.command += options
        settings = {"data_dir": folder / "data", "job_workers": 0, **settings}
        self.env = {name: value for name, value in os.environ.items() if "SHOAL_" not in name}
        self.env |= {f"SHOAL_{name.upper()}": str(value) for name, value in settings.items()}

    def client(self, **options):
        return http_client(self.url, **options)

    def start(self):
        self.launch(self.command, self.env)
        with self.client() as client:

            def ready():
                assert self.process.poll() is None, self.log.read_text()
                return client.get("/healthz").is_success

            wait_until(ready, seconds=200, ignore=httpx2.TransportError)
