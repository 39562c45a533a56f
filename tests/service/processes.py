"""Real servers for tests, each on a free loopback port."""

import os
import shutil
import socket
import subprocess
import sys
import time

import httpx2
import pytest
import redis


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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
    def __init__(self, folder, *options):
        super().__init__(folder)
        self.options = options
        self.url = f"redis://127.0.0.1:{self.port}"

    def client(self):
        return redis.Redis.from_url(self.url)

    def start(self):
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        self.launch([program("redis-server"), *address, *durable, *self.options])
        with self.client() as client:
            wait_until(client.ping, ignore=redis.ConnectionError)


class ShoalServer(Process):
    """`shoal serve`, with keywords as SHOAL_* settings. It runs no jobs unless asked to."""

    def __init__(self, folder, *options, **settings):
        super().__init__(folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [
            sys.executable,
            "-m",
            "service",
            "serve",
            "--port",
            str(self.port),
            *options,
        ]
        settings = {"data_dir": folder / "data", "job_workers": 0, **settings}
        self.env = {name: value for name, value in os.environ.items() if "SHOAL_" not in name}
        self.env |= {f"SHOAL_{name.upper()}": str(value) for name, value in settings.items()}

    def client(self, **options):
        return httpx2.Client(base_url=self.url, timeout=60, trust_env=False, **options)

    def start(self):
        self.launch(self.command, self.env)
        with self.client() as client:

            def ready():
                assert self.process.poll() is None, self.log.read_text()
                return client.get("/healthz").is_success

            wait_until(ready, seconds=200, ignore=httpx2.TransportError)
