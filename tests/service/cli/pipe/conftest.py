import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest

from service.cli.piping import command, opening
from service.cli.piping.address import parse
from service.cli.piping.files import FileSink
from service.cli.piping.pipe import Pipe
from shoal.client import Client
from shoal.errors import StreamNotFound
from tests.service.cli.pipe.brokers import Kafka, Mosquitto, Redis


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as broker:
        yield broker


@pytest.fixture(scope="session")
def mqtt(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as broker:
        yield broker


@pytest.fixture(scope="session")
def kafka():
    with Kafka() as broker:
        yield broker


@pytest.fixture
def broker(request):
    return request.getfixturevalue(request.param)


def on(*brokers):
    return pytest.mark.parametrize("broker", brokers, indirect=True)


def readings(start, end):
    values = np.random.default_rng(start).normal(size=(end - start, 2)).round(3).tolist()
    return [{"id": i, "a": a, "b": b} for i, (a, b) in enumerate(values, start)]


def lines(path):
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


class Killed(BaseException):
    pass


def die_at(pipe, call, after=0):
    """As a kill would, at the pipe's call of `finish` or `write`, once `after` have passed."""
    end = pipe.source if call == "finish" else pipe.sink
    real, passes = getattr(end, call), iter(range(after))

    def dying(*arguments):
        if next(passes, None) is None:
            raise Killed
        return real(*arguments)

    setattr(end, call, dying)
    with pytest.raises(Killed):
        pipe.run()


class Pipes:
    """Pipes into one stream, in this process."""

    def __init__(self, url, name, folder):
        self.url, self.name, self.folder = url, name, folder

    @contextmanager
    def open(self, source, to=None, **options):
        origin, target = parse(source, ""), to and parse(to, "")
        sink = command._module(target).Sink(target) if to else FileSink(self.folder / "labelled")
        with (
            closing(sink),
            closing(command._module(origin).Source(origin, self.name, None)) as messages,
            Client(self.url, retry_for=0) as client,
        ):
            rejects = FileSink(self.folder / "rejects")
            yield Pipe(client.stream(self.name), messages, sink, rejects, **options)

    @contextmanager
    def running(self, *ends, **options):
        with self.open(*ends, **options) as pipe, ThreadPoolExecutor(1) as thread:
            ended = thread.submit(pipe.run)
            try:
                yield pipe
            finally:
                pipe.stop.set()
                ended.result()

    def drain(self, *ends, **options):
        with self.open(*ends, **options) as pipe:
            pipe.run(drain=True)
        return pipe

    def ids(self, name=None):
        with Client(self.url) as client:
            try:
                return [point.id for point in client.stream(name or self.name).points()]
            except StreamNotFound:
                return []

    def labelled(self):
        return lines(self.folder / "labelled")

    def rejects(self):
        return lines(self.folder / "rejects")


@pytest.fixture
def pipes(server, name, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "PATIENCE_SECONDS", 0.1)
    for broker in ("kafka", "mqtt"):
        monkeypatch.setattr(f"service.cli.piping.brokers.{broker}.WAIT_SECONDS", 0.02)
    monkeypatch.setattr("service.cli.piping.brokers.redis._BLOCK", ("BLOCK", 20))
    return Pipes(server.url, name, tmp_path)
