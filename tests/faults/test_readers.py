"""Whatever bytes they are given, the readers of stored data refuse them clearly or read them.

A checksum stops chance damage. To get past it, content is also changed and then sealed again.
"""

import copy
import random
import zlib
from contextlib import suppress

import msgspec
import numpy as np
import pytest

from service.config import Config
from service.streams import backup
from service.streams.fold.stored import decode_snapshot, encode_snapshot
from service.streams.log import entries
from stream_algos.serialization import DamagedState, UnknownFormat, pack, unpack
from tests.faults import history, inside
from tests.service.conftest import serving
from tests.service.samples import Stream

REFUSALS = (DamagedState, UnknownFormat)
ODD_VALUES = [None, True, -1, 0, 1, 3, 2**62, -1e308, 0.5, "", "a b", [], [[]], {}, {"a": 1}]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(Config(data_dir=tmp_path_factory.mktemp("data"), job_workers=0)) as client:
        yield client


@pytest.fixture(scope="module")
def file(client):
    return history.live(client).send("GET", "/backup").content


@pytest.fixture(scope="module")
def frames(file):
    """The kind and content of each frame of the backup."""
    found, at = [], len(backup.MAGIC)
    while at < len(file):
        end = at + 9 + int.from_bytes(file[at + 1 : at + 9])
        found.append((file[at : at + 1], file[at + 9 : end]))
        at = end
    return found


def damaged(rng, data):
    at = rng.choice([rng.randrange(len(data)), rng.randrange(min(len(data), 24))])
    flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
    return rng.choice(
        [data[:at], data[:at] + flipped + data[at + 1 :], data[:at] + data[at + 1 :], data + b"\0"]
    )


def altered(rng, value):
    """A copy with one value inside it replaced or removed."""
    if not isinstance(value, list | dict) or not value or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    value = copy.copy(value)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = altered(rng, value[key])
    return value


def forged_state(rng, data):
    meta, arrays = unpack(data)
    if arrays and rng.random() < 0.3:
        name = rng.choice(list(arrays))
        array = arrays.pop(name)
        odd = [array[:-1], array.astype(np.int8), array[None], np.full(array.shape, np.nan), None]
        if (array := rng.choice(odd)) is not None:
            arrays[name] = array
    else:
        meta = altered(rng, meta)
    return pack(meta if isinstance(meta, dict) else {}, arrays)


def forged_entry(rng, data):
    body = msgspec.msgpack.encode(altered(rng, msgspec.msgpack.decode(data[5:])))
    body = damaged(rng, body) if rng.random() < 0.2 else body
    return data[:1] + zlib.crc32(body).to_bytes(4) + body


def test_no_damage_to_a_snapshot_or_an_entry_goes_unnoticed(frames):
    rng, readers = random.Random(0), {b"S": decode_snapshot, b"E": entries.decode}
    for kind, data in frames:
        for _ in range(200 * (kind in readers)):
            with pytest.raises(REFUSALS):
                readers[kind](damaged(rng, data))


def test_a_forged_entry_is_refused_or_read(frames):
    rng, refused = random.Random(0), 0
    for data in rng.choices([data for kind, data in frames if kind == b"E"], k=2000):
        try:
            if isinstance(entry := entries.decode(forged_entry(rng, data)), entries.Points):
                assert len(entries.batch_of([entry], 2)) == entry.count
        except REFUSALS:
            refused += 1
    assert 1000 < refused < 2000


def test_a_forged_snapshot_is_refused_or_can_be_used(frames):
    rng, used = random.Random(0), 0
    log = [data for kind, data in frames if kind == b"E"][-2:]
    for _ in range(1000):
        with suppress(*REFUSALS):
            state = decode_snapshot(forged_state(rng, dict(frames)[b"S"]))
            state.fold([entries.decode(data) for data in log], [len(data) for data in log])
            decode_snapshot(encode_snapshot(state))
            used += 1
    assert 0 < used < 500


def test_a_damaged_backup_is_refused(client, file):
    rng = random.Random(0)
    for _ in range(150):
        if not (changed := damaged(rng, file)).startswith(file):
            response = client.post("/v1/restore?name=copy", content=changed)
            assert response.status_code == 422, response.text
    assert client.portal.call(inside.services(client).store.count) == 1


def test_a_forged_backup_is_refused_or_can_be_used(client, frames):
    rng, copy, restored = random.Random(0), Stream(client, "copy"), 0
    for _ in range(250):
        changed, kind = list(frames), rng.choice([b"H", b"D", b"S", b"S", b"E", b"R", b"C", b"P"])
        at = rng.choice([i for i, frame in enumerate(frames) if frame[0] == kind])
        forged = (kind, (forged_entry if kind == b"E" else forged_state)(rng, frames[at][1]))
        changed[at : at + 1] = rng.choices([[forged], [], [frames[at]] * 2], [8, 1, 1])[0]
        file = backup.MAGIC + b"".join(k + len(data).to_bytes(8) + data for k, data in changed)
        response = client.post("/v1/restore?name=copy", content=file)
        assert response.status_code in (201, 422), response.text
        if response.status_code == 201:
            restored += 1
            for view in (*inside.VIEWS, "/points?window=early"):
                response = client.get(copy.path + view)
                assert response.status_code < 500, response.text
            assert copy.send("POST", "/points", history.rows(200, 5)).status_code < 500
            copy.call("DELETE", "")
    assert restored
    assert client.portal.call(inside.services(client).store.count) == 1
