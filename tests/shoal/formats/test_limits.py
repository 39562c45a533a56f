"""Small bodies that stand for huge tables are refused, and no bytes crash a decoder."""

import random
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

from shoal import limits
from shoal.errors import MalformedBody, ShoalError, TooLarge
from shoal.points.decoding import decode
from shoal.points.formats import media
from tests.shoal.formats.files import (
    WRITERS,
    as_arrow,
    as_feather,
    as_npy,
    as_parquet,
    reading,
)
from tests.shoal.formats.test_equality import ROWS

LONG = "x" * 90_000


def repeated(value, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), pa.array([value]))


def arrow(array):
    return as_arrow(pa.table({"a": array})), media.ARROW


def parquet(array, **options):
    return as_parquet(pa.table({"a": array}), store_schema=False, **options), media.PARQUET


def claiming(body, size, claim):
    assert size in body
    return body.replace(size, claim)


def lying_feather():
    body = as_feather(pa.table({"a": np.zeros(12_345)}))
    size, claim = ((n).to_bytes(8, "little") + b"\x04\x22" for n in (8 * 12_345, 1 << 36))
    return claiming(body, size, claim), media.FEATHER


def lying_page():
    """The page's size, a varint of four bytes, is raised from 2 MiB to just under 128."""
    table = pa.table({name: np.zeros(1 << 18) for name in "ab"})
    table = table.cast(pa.schema([pa.field(name, pa.float64(), False) for name in "ab"]))
    options = {"use_dictionary": False, "data_page_size": 1 << 22, "max_rows_per_page": 1 << 20}
    body = as_parquet(table, **options)
    return claiming(body, b"\x15\x80\x80\x80\x02", b"\x15\xfe\xff\xff\x7f"), media.PARQUET


BOMBS = {
    "rows": lambda: arrow(pa.nulls(limits.ROWS + 1)),
    "dictionary": lambda: arrow(repeated(LONG, 100_000)),
    "dictionary of vectors": lambda: arrow(repeated([0.0] * 4096, 100_000)),
    "dictionary in a list": lambda: arrow(
        pa.ListArray.from_arrays([0, 100_000], repeated(LONG, 100_000))
    ),
    "runs": lambda: arrow(pa.RunEndEncodedArray.from_arrays([100_000], [LONG])),
    "views": lambda: arrow(
        pa.ListViewArray.from_arrays([0] * 10_000, [8000] * 10_000, np.zeros(8000))
    ),
    "nulls in a list": lambda: arrow(pa.ListArray.from_arrays([0, 10**8], pa.nulls(10**8))),
    "compressed buffer": lying_feather,
    "parquet rows": lambda: parquet(np.zeros(limits.ROWS + 1, np.int8)),
    "parquet dictionary": lambda: parquet(repeated(LONG, 5000), write_statistics=False),
    "parquet page": lying_page,
    "npy rows": lambda: (as_npy(np.zeros((limits.ROWS + 1, 1), np.int8)), media.NPY),
    "npy width": lambda: (as_npy(np.zeros((1, 9000))), media.NPY),
    "csv rows": lambda: (b"a\n" + b"1\n" * (limits.ROWS + 1), media.CSV),
    "csv width": lambda: (b"1," * 9000, media.CSV),
    "csv values": lambda: ((b"1," * 99 + b"1\n") * 170_000, media.CSV),
    "ndjson rows": lambda: (b"[1]\n" * (limits.ROWS + 1), media.NDJSON),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_body_past_a_limit_is_refused_before_it_is_written_out(name):
    body, content_type = BOMBS[name]()
    usual = pa.default_memory_pool()
    pa.set_memory_pool(counted := POOLS.setdefault(name, pa.proxy_memory_pool(usual)))
    try:
        with pytest.raises(TooLarge):
            decode(body, content_type)
    finally:
        pa.set_memory_pool(usual)
    assert counted.max_memory() < limits.BODY_BYTES / 2


POOLS = {}  # a pool must outlive whatever came from it


@pytest.mark.parametrize("shape", ["(9999999999999, 2), }", "(-2, -1), }          "])
def test_a_lying_npy_header_is_refused(shape):
    body = claiming(as_npy(np.zeros((1, 2))), b"(1, 2), }".ljust(len(shape)), shape.encode())
    with pytest.raises(MalformedBody, match="promises"):
        decode(body, media.NPY)


def damaged(body, rng):
    body = bytearray(body)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(body) + 1)
        match rng.choice(["byte"] * 6 + ["word", "word", "cut", "copy", "end"]):
            case "byte":
                body[at : at + 1] = [rng.choice([rng.randrange(256), *b'\0\1\xff",;\n[0 .'])]
            case "word":
                body[at : at + 4] = rng.choice([b"\xff\xff\xff\x7f", b"\xff" * 4, b"\0" * 4])
            case "cut":
                del body[at : at + rng.randrange(20)]
            case "copy":
                body[at:at] = body[rng.randrange(at + 1) :][:20]
            case "end":
                del body[at:]
    return bytes(body)


ODD_TYPES = pa.table(
    {
        "time": pa.array([1, 2], pa.timestamp("ms", "UTC")),
        "v": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "k": pa.array(["a", None]).dictionary_encode(),
        "s": pa.array([{"d": 5}, None], pa.struct({"d": pa.date32()})),
        "n": pa.array([1, 2], pa.decimal128(5, 2)),
    }
)
SAMPLES = {name: (write(ROWS), kind) for name, (kind, write) in WRITERS.items()} | {
    "csv with a title": (b"Title;;\n;a;time\n0;1.234,5;01/03/2026\n1;2,5;14/03/2026", media.CSV),
    "arrow types": (as_arrow(ODD_TYPES), media.ARROW),
    "parquet types": (as_parquet(ODD_TYPES, compression=None, store_schema=False), media.PARQUET),
    "npy": (as_npy(np.ones((2, 2))), media.NPY),
    "records": (as_npy(np.ones(2, [("a", "f4", 2), ("k", "U2"), ("t", "M8[s]")])), media.NPY),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_gives_points_or_a_clear_error(name):
    body, content_type = SAMPLES[name]
    rng, read = random.Random(name), 0
    for _ in range(200):
        with suppress(ShoalError):
            reading(damaged(body, rng), content_type)
            read += 1
    assert 0 < read < 200
