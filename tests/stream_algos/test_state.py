import contextlib
import struct
import zlib

import numpy as np
import pytest

from stream_algos import DamagedState, DenStream, OnlineKMeans, UnknownFormat
from stream_algos.serialization import pack, unpack
from tests.stream_algos.streams import blobs

POINTS, _ = blobs(100)


@pytest.fixture(params=[DenStream, OnlineKMeans])
def model(request):
    return request.param(half_life=30, scale="standard").partial_fit(POINTS)


def test_the_container_returns_what_it_was_given():
    meta = {"text": "é\0", "numbers": [2**62, 0.1 + 0.2, None]}
    given = {"a": POINTS.T, "b": np.array([True, False]), "c": np.zeros((0, 3), "i4")}
    np.testing.assert_equal(unpack(pack(meta, given)), (meta, given))
    with pytest.raises(TypeError, match="cannot be stored"):
        pack({}, {"a": np.array([print])})


def test_any_changed_or_missing_byte_is_noticed():
    data = pack({"a": 1}, {"x": np.arange(3.0)})
    for i in range(len(data)):
        for damaged in (data[:i], data[:i] + bytes([data[i] ^ 4]) + data[i + 1 :]):
            with pytest.raises((DamagedState, UnknownFormat)):
                unpack(damaged)


@pytest.mark.parametrize(
    "header",
    [
        b"[]",
        b'[{},[["x","|O",[1]]]]',
        b'[{},[["x","<f8",[-1]]]]',
        b'[{},[["x","<f8",[99999999999]]]]',
    ],
)
def test_a_false_header_with_a_true_checksum_is_refused(header):
    body = struct.pack("<I", len(header)) + header + bytes(8)
    with pytest.raises(DamagedState):
        unpack(b"SHOL" + struct.pack("<II", 1, zlib.crc32(body)) + body)


def test_later_formats_and_other_models_are_refused(model):
    data = model.to_bytes()
    meta, arrays = unpack(data)
    for later in (data[:4] + b"\2" + data[5:], pack(meta | {"format": 99}, arrays)):
        with pytest.raises(UnknownFormat):
            type(model).from_bytes(later)
    with pytest.raises(DamagedState, match="not that of"):
        (OnlineKMeans if isinstance(model, DenStream) else DenStream).from_bytes(data)


def forgeries(meta, arrays):
    for key in meta:
        yield {k: v for k, v in meta.items() if k != key}, arrays
        for value in (None, -1, 2**62, "x", [], {}, 1.5):
            yield meta | {key: value}, arrays
    for key, array in arrays.items():
        for other in (array[:-1], array[None], array.astype("f4"), np.zeros(()), array * 0):
            yield meta, arrays | {key: other}
    for key in sorted({"state", "cells", "past.state"} & arrays.keys()):
        for word in range(min(len(arrays[key]) // 8, 14)):
            for value in (-1, 0, 3, 1000, 2**62, 0x7FF8 << 48):
                words = arrays[key].view(np.int64).copy()
                words[word] = value
                yield meta, arrays | {key: words.view(np.uint8)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_forged_state_is_refused_or_stays_in_bounds(model):
    """Kernels check their bounds under test, so a stray read would raise IndexError."""
    loaded = []
    for forged in forgeries(*unpack(model.to_bytes())):
        with contextlib.suppress(DamagedState, UnknownFormat):
            loaded.append(type(model).from_bytes(pack(*forged)))
    assert loaded
    for survivor in loaded:
        with contextlib.suppress(ValueError):  # it may now expect times
            assert len(survivor.partial_fit(POINTS[:40]).predict(POINTS)) == len(POINTS)


@pytest.mark.parametrize(
    "model", [DenStream(max_micro_clusters=50), DenStream(), OnlineKMeans(), OnlineKMeans(40)]
)
def test_the_stored_size_is_within_what_the_parameters_declare(model):
    rows = np.random.default_rng(0).normal(size=(4000, 128))
    assert (
        len(model.partial_fit(rows).to_bytes()) < 1.02 * model.params.most_vectors * rows[0].nbytes
    )
