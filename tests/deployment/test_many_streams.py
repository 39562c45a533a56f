"""A server holds only so many streams in memory, and one that it has unloaded has lost nothing."""

import gc
import weakref

import pytest

from service.config import Config
from service.streams import registry
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.processes import wait_until
from tests.service.samples import Stream, blobs

POINTS = blobs([(0, 0), (9, 9)], 20)[0]


@pytest.mark.parametrize(
    ("limit", "value", "left"),
    [
        ("cache_bytes", 3 * registry.LEAST_BYTES, {"s9", "s10", "s11"}),
        ("cache_bytes", 1, {"s11"}),
        ("IDLE_SECONDS", 0, set()),
    ],
)
def test_the_streams_used_longest_ago_are_unloaded(tmp_path, monkeypatch, limit, value, left):
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        streams = [Stream(client, f"s{n}") for n in range(12)]
        for n, stream in enumerate(streams):
            stream.post(POINTS + n)
        before = [stream.get("/micro-clusters") for stream in streams]
        states = {
            name: weakref.ref(stream.replica.state)
            for name, stream in inside.services(client).streams._live.items()
        }
        monkeypatch.setattr(
            registry if limit.isupper() else inside.services(client).streams, limit, value
        )

        def in_memory():
            gc.collect()
            return {name for name, state in states.items() if state()}

        assert inside.tidy(client) == left
        wait_until(lambda: in_memory() == left)
        assert [stream.get("/micro-clusters") for stream in streams] == before
        assert [stream.post([1, 1])["seq"] for stream in streams] == [40] * 12
