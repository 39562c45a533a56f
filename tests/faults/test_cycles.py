"""A batch that is not stored is freed at once, and not only when the collector next runs."""

import gc

import pytest

from shoal import limits
from shoal.errors import StoreUnavailable
from shoal.points.batch import Batch
from shoal.points.table import PointTable
from tests.faults import inside
from tests.service.conftest import serving
from tests.service.samples import Stream

GOOD = [{"d": i % 2, "x": i + 0.5, "note": "<a note>"} for i in range(4)]
BODIES = [GOOD, [*GOOD, {"d": 0, "x": "a"}], [*GOOD, {"x": 1.5}], [{"d": 0}] * 40]


def batches_in_cycles():
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        gc.collect()
        held = gc.get_referents(*gc.garbage)
        encoded = [item for item in held if type(item) is bytes and b'["<a note>"' in item]
        return encoded + [item for item in gc.garbage if isinstance(item, PointTable | Batch)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


@pytest.mark.parametrize("failing", [(), ("append", "append_all", "head")])
def test_no_refusal_or_outage_leaves_a_batch_in_a_cycle(config, monkeypatch, request, failing):
    async def fail(*_):
        raise StoreUnavailable("it has gone away")

    with serving(config) as client, monkeypatch.context() as patch:
        features = ["x", *(f"unused{i}" for i in range(9))]
        first = [row | dict.fromkeys(features, 1.5) for row in GOOD]
        streams = Stream(client, features=features), Stream(client, "f", by="d", features=features)
        for stream in streams:
            stream.post(first)
        patch.setattr(limits, "VALUES", 100)
        for name in failing:
            patch.setattr(inside.services(client).store, name, fail)
        gc.collect()
        gc.disable()
        request.addfinalizer(gc.enable)
        statuses = set()
        for stream in (*streams, Stream(client, "new")):
            for route in ("/points", "/predict", "/upload"):
                for body in (*BODIES, *BODIES):  # the second of each is a duplicate
                    key = {"Idempotency-Key": str(len(body))}
                    statuses.add(stream.send("POST", route, body, headers=key).status_code)
                assert batches_in_cycles() == [], stream.path + route
        assert statuses >= ({503} if failing else {200, 409, 413, 422})
