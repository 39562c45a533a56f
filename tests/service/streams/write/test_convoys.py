"""Single points for many streams share an append, and end as if each had come alone."""

import asyncio

import numpy as np
import pytest

from service.stores.base import Append, Appended, Duplicates, FieldsDiffer, Receipt, Ref, StreamGone
from service.streams.log.entries import points_of
from service.streams.log.shares import points_by_share
from service.streams.registry import Streams
from service.streams.write.admission import Submission
from service.streams.write.pacing import RefreshBudget
from shoal.errors import InvalidPoint, StoreUnavailable
from shoal.points.batch import Batch
from shoal.points.decoding import OnePoint

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _no_refreshes(monkeypatch):
    """They come by the clock, and a slow one keeps its stream out of convoys."""
    monkeypatch.setattr(RefreshBudget, "allows", lambda _: False)


def send(streams, name, row, key=None):
    return streams.ingest(name, Submission(OnePoint(row), 20, key, digest="d"))


async def test_points_that_come_together_end_as_those_that_come_alone(store, monkeypatch):
    streams, rng, shared, real = (
        Streams(store, 2**30),
        np.random.default_rng(0),
        [],
        store.append_all,
    )

    async def append_all(appends):
        shared.append(len(appends))
        return await real(appends)

    monkeypatch.setattr(store, "append_all", append_all)
    for turn in range(9):
        rows = [{"x": rng.normal(), "y": rng.normal(), "tag": f"t{turn}"} for _ in range(8)]
        rows += [[rng.normal()], {"x": rng.normal(), "z": 1.5}]
        together = await asyncio.gather(*(send(streams, f"a{i}", r) for i, r in enumerate(rows)))
        assert together == [await send(streams, f"b{i}", row) for i, row in enumerate(rows)]
    assert max(shared) >= 3
    other = Streams(store, 2**30)
    for i in range(10):
        one, alone = [(await other.get(f"{kind}{i}")).replica.state for kind in "ab"]
        assert one.models.main.to_bytes() == alone.models.main.to_bytes()


async def test_each_request_of_a_convoy_has_its_own_fate(store, monkeypatch):
    streams, other, point = Streams(store, 2**30), Streams(store, 2**30), {"x": 1.5}
    for name in "abcd":
        await send(streams, name, point, key="first")

    async def together(*requests):
        return await asyncio.gather(*(send(streams, *r) for r in requests), return_exceptions=True)

    await other.delete("b")
    await send(other, "c", point)
    a, b, c, d, again = await together(
        ("a", point, "first"), ("b", point), ("c", point), ("d", point, "k"), ("d", point, "k")
    )
    assert (a.duplicate, b.seq, c.seq, d.seq, again.seq, again.duplicate) == (
        True,
        0,
        2,
        1,
        1,
        True,
    )
    good, bad = await together(("a", point), ("d", {"x": 1e308}))
    assert (good.seq, type(bad)) == (1, InvalidPoint)

    async def failing(appends):
        return [StoreUnavailable("planned")] * len(appends)

    with monkeypatch.context() as patch:
        patch.setattr(store, "append_all", failing)
        assert {type(end) for end in await together(("a", point), ("d", point))} == {
            StoreUnavailable
        }
    assert [end.seq for end in await together(("a", point), ("d", point))] == [2, 2]
    assert not any(stream.busy for stream in streams.loaded())


async def test_a_convoy_that_hangs_holds_up_no_later_one(store, monkeypatch):
    streams, real, freed = Streams(store, 2**30), store.append_all, asyncio.Event()
    for name in "abcd":
        await send(streams, name, [1.5])
    entered = asyncio.Event()

    async def append_all(appends):
        if any(ref.name == "a" for ref, _ in appends):
            entered.set()
            await freed.wait()
        return await real(appends)

    monkeypatch.setattr(store, "append_all", append_all)
    stuck = asyncio.gather(*(send(streams, name, [1.5]) for name in "ab"))
    await entered.wait()
    later = asyncio.gather(*(send(streams, name, [1.5]) for name in "cd"))
    assert [end.seq for end in await asyncio.wait_for(later, 30)] == [1, 1]
    assert not stuck.done()
    freed.set()
    assert [end.seq for end in await stuck] == [1, 1]


async def test_appends_that_share_a_call_are_each_checked(store):
    refs = [Ref(f"s{i}", f"i{i}") for i in range(300)]
    await asyncio.gather(*(store.create(ref, b"") for ref in refs[1:]))
    keyed = Append("t", [b"1", b"2"], 2, "f", True, [Receipt("k", "d", 0, 2)])
    ends = await store.append_all([(ref, keyed) for ref in refs])
    assert [type(end) for end in ends] == [StreamGone, *[Appended] * 299]
    more = [keyed._replace(receipts=()), keyed._replace(defines=False), Append("u", [b"3"], 1, "f")]
    ends = await store.append_all(list(zip(refs[1:], more, strict=False)))
    assert ([type(end) for end in ends[:2]], ends[2]) == ([FieldsDiffer, Duplicates], ((2, "t"), 2))
    assert [await store.head(refs[i]) for i in (1, 2, 3, 299)] == [(2, "t")] * 2 + [
        (3, "u"),
        (2, "t"),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_shares_of_a_batch_have_the_entries_that_each_would_alone(seed):
    rng, n = np.random.default_rng(seed), 40
    choices = {
        "text": ["a", "b"],
        "gaps": [None, None, 1],
        "mixed": [1, 1.5, "a"],
        "big": [1, 2**60],
    }
    attributes = {k: [v[i] for i in rng.integers(len(v), size=n)] for k, v in choices.items()}
    times = rng.integers(1 + seed, size=n).astype(float)
    batch = Batch(rng.normal(size=(n, seed)), times, rng.choice([1.0, 2.0], n), attributes)
    ends = [*sorted(rng.choice(range(1, n), 15, replace=False).tolist()), n]
    alone = [points_of(batch.take(slice(a, b))) for a, b in zip([0, *ends], ends, strict=False)]
    assert points_by_share(batch, ends) == alone
