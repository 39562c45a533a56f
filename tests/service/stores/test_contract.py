"""The promises that every store keeps."""

import asyncio
import time

import pytest

from service.stores import base
from service.stores.base import START, Append, Cursor, Receipt, Record, Ref, Snapshot
from service.stores.pin_draft import ABANDONED_SECONDS, PinDraft
from service.stores.redis import appending, listing
from service.stores.redis import store as redis_store
from shoal import limits
from shoal.errors import LimitReached, Unavailable

pytestmark = pytest.mark.anyio

REF = Ref("s", "one")


@pytest.fixture
async def stream(store):
    await store.create(REF, b"definition")
    assert await store.publish(REF)
    return store


async def fill(store, count):
    for i in range(1, count + 1):
        await store.append(REF, Append(f"t{i}", [b"%d" % i], 1))


async def positions(store):
    return [record.position for record in await store.read(REF, 1, 10**6)]


def keyed(token, *keys):
    receipts = [Receipt(key, "digest", i, 1) for i, key in enumerate(keys)]
    return Append(token, [b"points"], len(keys), receipts=receipts)


async def receipts(store):
    return [receipt async for page in store.receipts(REF) for receipt in page]


def marked(producer, sequence):
    return Append("t", [b"points"], 1, receipts=[Receipt(producer, "digest", 0, 1, sequence)])


async def pin(store, name, header, chunks):
    async with PinDraft(store, REF) as draft:
        for chunk in chunks:
            await draft.add(chunk)
        return await draft.publish(name, header)


@pytest.fixture
def wait(monkeypatch):
    def wait(seconds):
        later = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: later)

    return wait


async def test_a_draft_has_no_name_until_it_is_published(store):
    await store.create(REF, b"definition")
    assert (await store.find("s"), await store.streams(), await store.count()) == (None, [], 1)
    assert await store.drafts(time.time() - 60) == []
    assert await store.drafts(time.time() + 60) == [REF]
    assert await store.publish(REF)
    assert await store.find("s") == (REF, b"definition")
    assert await store.drafts(time.time() + 60) == []


async def test_the_first_draft_to_be_published_keeps_the_name(stream):
    rival = Ref("s", "two")
    await stream.create(rival, b"other")
    assert not await stream.publish(rival)
    await stream.drop(rival)
    assert await stream.find("s") == (REF, b"definition")


async def test_appends_are_numbered_and_chained(stream):
    assert await stream.head(REF) == START
    assert await stream.append(REF, Append("a", [b"\x00\xff", b"2"], 5)) == (START, 0)
    assert await stream.append(REF, Append("b", [b"3"], 2)) == (Cursor(2, "a"), 5)
    assert await stream.head(REF) == Cursor(3, "b")
    assert await stream.read(REF, 1, 3) == [
        Record(1, "a", "", b"\x00\xff"),
        Record(2, "a", "a", b"2"),
        Record(3, "b", "a", b"3"),
    ]
    assert await stream.read(REF, 2, 2) == [Record(2, "a", "a", b"2")]
    assert await stream.streams() == [(*REF, 7, 3, None, (0, 0, 0))]


async def test_a_page_of_streams_passes_over_drafts(store):
    for name in ("a", "a-", "a0", "a:1", "a:2", "a:3", "b"):
        await store.create(ref := Ref(name, f"of-{name}"), b"", by="unit" if name == "a" else None)
        if name not in ("a-", "a:1"):
            await store.publish(ref)

    async def names(*query):
        return [listing.name for listing in await store.streams(*query)]

    assert (await names("", "", 2), await names("a:", "", 1)) == (["a", "a0"], ["a:2"])
    assert (await names("a", "a0"), await names("a", "b")) == (["a:2", "a:3"], [])
    assert [listing.by for listing in await store.streams(limit=2)] == ["unit", None]
    if isinstance(store, redis_store.RedisStore):  # as format 1 left it
        await store._client.delete(listing.NAMES)
        assert await names() == ["a", "a0", "a:2", "a:3", "b"]


async def test_only_a_later_tally_is_kept(stream):
    await fill(stream, 3)
    for tally in (base.Tally(1, 1, 1), base.Tally(3, 5, 2), base.Tally(2, 4, 1)):
        await stream.save_tallies([(Ref("gone", "none"), tally), (REF, tally)])
    assert (await stream.streams())[0].tally == (3, 5, 2)


async def test_concurrent_appends_each_get_their_own_place(stream):
    appends = (stream.append(REF, Append(f"t{i}", [b"x"], 3)) for i in range(150))
    results = sorted(await asyncio.gather(*appends))
    assert [(r.after.position, r.seq) for r in results] == [(i, 3 * i) for i in range(150)]


async def test_large_positions_stay_whole_numbers(store):
    await store.create(REF, b"", position=10**14 - 1, seq=10**15 - 1)
    await store.append(REF, keyed("a", "k"))
    assert await store.append(REF, keyed("b", "l")) == (Cursor(10**14, "a"), 10**15)
    assert (await receipts(store))[1].seq == 10**15


async def test_a_read_is_bounded(stream, monkeypatch):
    await stream.append(REF, Append("a", [b"x" * 10] * 30))
    monkeypatch.setattr(base, "READ_RECORDS", 20)
    assert await positions(stream) == list(range(1, 21))
    monkeypatch.setattr(base, "READ_BYTES", 25)
    assert await positions(stream) == [1, 2, 3]


async def test_only_one_writer_fixes_the_fields(stream):
    with pytest.raises(base.FieldsDiffer):
        await stream.append(REF, Append("a", [b"x"], 1, "xy"))
    await stream.append(REF, Append("a", [b"x"], 1, "xy", defines=True))
    for fields, defines in [("xy", True), ("ab", True), ("ab", False)]:
        with pytest.raises(base.FieldsDiffer):
            await stream.append(REF, Append("b", [b"x"], 1, fields, defines))
    await stream.append(REF, Append("c", [b"mark"]))
    await stream.append(REF, Append("d", [b"x"], 1, "xy"))
    assert await stream.head(REF) == Cursor(3, "d")


async def test_a_used_key_stops_the_whole_append(stream):
    await fill(stream, 2)
    await stream.append(REF, keyed("a", "k1", "k 2 é"))
    with pytest.raises(base.Duplicates) as refusal:
        await stream.append(REF, keyed("b", "new", "k 2 é"))
    assert refusal.value.receipts == [Receipt("k 2 é", "digest", 3, 1)]
    assert await stream.head(REF) == Cursor(3, "a")
    await stream.append(REF, keyed("c", "new"))


async def test_keys_are_forgotten_by_count_and_age_but_never_early(stream, monkeypatch, wait):
    monkeypatch.setattr(limits, "IDEMPOTENCY_KEYS", 3)
    monkeypatch.setattr(base, "RECEIPTS_AT_ONCE", 2)
    await stream.append(REF, keyed("a", *"1234567"))
    wait(limits.RETRY_SECONDS - 2)
    await stream.append(REF, keyed("b", "8"))
    assert [receipt.key for receipt in await receipts(stream)] == [*"12345678"]
    wait(5)
    await stream.append(REF, keyed("c", "9"))
    assert [receipt.key for receipt in await receipts(stream)] == [*"3456789"]
    assert [await stream.forget_receipts(REF) for _ in range(3)] == [True, True, False]
    assert [receipt.key for receipt in await receipts(stream)] == [*"789"]
    wait(limits.IDEMPOTENCY_SECONDS + 5)
    await stream.append(REF, keyed("d", "1", "2"))
    assert await receipts(stream) == [Receipt("1", "digest", 9, 1), Receipt("2", "digest", 10, 1)]


async def test_a_listing_of_keys_skips_none_while_others_are_forgotten(stream, monkeypatch, wait):
    monkeypatch.setattr(limits, "IDEMPOTENCY_KEYS", 4)
    monkeypatch.setattr(base, "RECEIPTS_AT_ONCE", 2)
    await stream.append(REF, keyed("a", *"12345"))
    wait(limits.RETRY_SECONDS + 5)
    listed = []
    async for page in stream.receipts(REF):
        listed += [receipt.key for receipt in page]
        await stream.forget_receipts(REF)
    assert listed == [*"12345"]


async def test_a_producer_only_goes_forward_and_does_not_expire(stream, monkeypatch, wait):
    monkeypatch.setattr(limits, "PRODUCERS", 2)
    for sequence in (0, 9, 2**53):
        await stream.append(REF, marked("p", sequence))
    wait(400 * limits.IDEMPOTENCY_SECONDS)
    await stream.append(REF, marked("q", 0))
    await stream.forget_receipts(REF)
    for sequence in (2**53 - 1, 2**53):
        with pytest.raises(base.Duplicates) as refusal:
            await stream.append(REF, marked("p", sequence))
        assert refusal.value.receipts == [Receipt("p", "digest", 2, 1, 2**53)]
    for producer in "rs":
        await stream.append(REF, marked(producer, 0))
    assert sorted(receipt.key for receipt in await receipts(stream)) == [*"qrs"]


async def test_the_log_is_trimmed_behind_retention_and_the_older_snapshot(stream):
    await fill(stream, 9)
    snapshots = {i: Snapshot(Cursor(i, f"t{i}"), b"state %d" % i) for i in (3, 6, 9)}
    assert await stream.save_snapshot(REF, snapshots[3], needed_from=9)
    assert (await positions(stream))[0] == 1
    assert await stream.save_snapshot(REF, snapshots[6], needed_from=9)
    assert (await positions(stream))[0] == 3
    assert await stream.save_snapshot(REF, snapshots[9], needed_from=5)
    assert await positions(stream) == [5, 6, 7, 8, 9]
    assert await stream.snapshot(REF) == snapshots[9]
    assert await stream.snapshot(REF, before=9) == snapshots[6]
    assert await stream.snapshot(REF, before=6) is None
    await stream.discard_snapshot(REF, 9)
    assert await stream.snapshot(REF) == snapshots[6]


@pytest.mark.parametrize("cursor", [(2, "t2"), (3, "t3"), (4, "other"), (5, "t5")])
async def test_a_snapshot_must_be_newer_and_of_this_log(stream, cursor):
    await fill(stream, 4)
    kept = Snapshot(Cursor(3, "t3"), b"kept")
    await stream.save_snapshot(REF, kept, 4)
    assert not await stream.save_snapshot(REF, Snapshot(Cursor(*cursor), b"refused"), 4)
    assert (await stream.snapshot(REF), await positions(stream)) == (kept, [1, 2, 3, 4])


async def test_pinned_windows(stream, monkeypatch):
    monkeypatch.setattr(limits, "PINNED_BYTES", 6)
    monkeypatch.setattr(limits, "PINNED_WINDOWS", 2)
    assert await pin(stream, "w", b"header", [b"ab", b"cd"])
    assert not await pin(stream, "w", b"other", [])
    with pytest.raises(LimitReached):
        await pin(stream, "v", b"", [b"abc"])
    assert await pin(stream, "v", b"h", [b"ab"])
    with pytest.raises(LimitReached):
        await pin(stream, "u", b"h", [])
    assert await stream.pins(REF) == {"w": b"header", "v": b"h"}
    assert [await stream.pinned_chunk(REF, "w", i) for i in range(3)] == [b"ab", b"cd", None]
    assert [await stream.unpin(REF, "w"), await stream.unpin(REF, "w")] == [True, False]
    assert (await stream.pins(REF), await stream.pinned_chunk(REF, "w", 1)) == ({"v": b"h"}, None)


async def test_a_draft_of_a_pin_is_unseen_and_goes_if_abandoned(stream, monkeypatch, wait):
    monkeypatch.setattr(limits, "PINNED_BYTES", 4)
    abandoned, slow = PinDraft(stream, REF), PinDraft(stream, REF)
    await abandoned.add(b"abcd")
    await slow.add(b"ef")
    assert await stream.pins(REF) == {}
    assert await pin(stream, "w", b"h", [b"gh"])
    assert await slow.publish("v", b"h")
    wait(ABANDONED_SECONDS + 5)
    assert await pin(stream, "empty", b"h", [])
    with pytest.raises(Unavailable, match="Pin it again"):
        await abandoned.publish("u", b"h")
    assert [await stream.pinned_chunk(REF, name, 0) for name in "wv"] == [b"gh", b"ef"]


async def test_a_recreated_stream_shares_nothing_with_the_dropped_one(stream):
    await stream.append(REF, keyed("a", "k"))
    await stream.save_snapshot(REF, Snapshot(Cursor(1, "a"), b"state"), 1)
    await pin(stream, "w", b"h", [b"c"])
    await stream.drop(REF)
    assert (await stream.find("s"), await stream.count()) == (None, 0)
    new = Ref("s", "two")
    await stream.create(new, b"")
    await stream.publish(new)
    for call in (
        stream.append(REF, keyed("b", "l")),
        stream.head(REF),
        stream.read(REF, 1, 1),
        stream.snapshot(REF),
        pin(stream, "w", b"", []),
        stream.publish(REF),
    ):
        with pytest.raises(base.StreamGone):
            await call
    assert await stream.append(new, keyed("c", "k")) == (START, 0)
    assert (await stream.snapshot(new), await stream.pins(new)) == (None, {})


async def test_values_expire_and_the_first_writer_can_win(store):
    assert await store.put("k", b"first", if_absent=True)
    assert not await store.put("k", b"second", if_absent=True)
    assert await store.get("k") == b"first"
    assert await store.put("k", b"brief", 0.05)
    await asyncio.sleep(0.1)
    assert await store.get("k") is None
    assert await store.put("k", b"again", if_absent=True)
    await store.remove("k")
    assert await store.get("k") is None
    await store.check()


async def test_a_roster_keeps_each_member_for_its_own_time(store):
    for roster, member in [("r", "b"), ("r", "a é"), ("r", "c"), ("r2", "d"), ("r-", "e")]:
        await store.enrol(roster, member, 60)
    await store.enrol("r", "c", 0)
    await store.enrol("r", "brief", 1e-6)
    assert await store.enrolled("r") == ["a é", "b"]
    assert await store.enrolled("none") == []


async def test_large_snapshots_come_back_whole_and_leave_nothing_behind(stream, monkeypatch):
    monkeypatch.setattr(redis_store, "PART_BYTES", 4)
    await fill(stream, 9)
    snapshots = {i: Snapshot(Cursor(i, f"t{i}"), b"the state %d" % i) for i in range(1, 10)}
    assert not await stream.save_snapshot(REF, Snapshot(Cursor(2, "other"), b"refused"), 1)
    for i in (3, 5, 7):
        assert await stream.save_snapshot(REF, snapshots[i], 1)
    assert not await stream.save_snapshot(REF, snapshots[7], 1)
    assert await stream.snapshot(REF) == snapshots[7]
    assert await stream.snapshot(REF, before=7) == snapshots[5]
    if isinstance(stream, redis_store.RedisStore):
        assert await stream._command("HLEN", "shoal:{s}:one:parts") == 2 * 3


async def test_entries_are_rewritten_only_behind_every_snapshot_and_only_if_unchanged(stream):
    await fill(stream, 6)
    before, change = await stream.read(REF, 1, 6), [base.Rewrite(3, b"3", b"three")]
    for position in (2, 5, 6):
        assert not await stream.rewrite(REF, change, behind=5)
        assert await stream.save_snapshot(REF, Snapshot(Cursor(position, f"t{position}"), b"s"), 2)
    assert await stream.rewrite(REF, [base.Rewrite(1, b"1", b"trimmed"), *change], behind=5)
    assert not await stream.rewrite(REF, [base.Rewrite(2, b"2", b"two"), *change], behind=5)
    await stream.scrub([REF])
    await stream.append(REF, Append("t7", [b"7"], 1))
    before[2] = before[2]._replace(data=b"three")
    assert await stream.read(REF, 1, 9) == [*before[1:], Record(7, "t7", "t6", b"7")]
    assert await stream.read(REF, 3, 4) == before[2:4]
    assert await stream.save_snapshot(REF, Snapshot(Cursor(7, "t7"), b"s"), 4)
    assert await positions(stream) == [4, 5, 6, 7]


async def test_a_large_append_is_whole_or_leaves_nothing(stream, monkeypatch):
    monkeypatch.setattr(appending, "APPEND_BYTES", 5)
    await fill(stream, 1)
    large = keyed("big", "key")._replace(entries=[b"one", b"two", b"three"])
    await stream.append(REF, large)
    with pytest.raises(base.Duplicates):
        await stream.append(REF, large._replace(token="again"))
    assert await stream.save_snapshot(REF, Snapshot(Cursor(4, "big"), b"s"), 1)
    await stream.append(REF, Append("t5", [b"5"], 1))
    assert [record[1:] for record in await stream.read(REF, 2, 9)] == [
        *(("big", "t1", b"one"), ("big", "big", b"two"), ("big", "big", b"three")),
        ("t5", "big", b"5"),
    ]
    assert await stream.save_snapshot(REF, Snapshot(Cursor(5, "t5"), b"s"), 4)
    assert await positions(stream) == [4, 5]
    if isinstance(stream, redis_store.RedisStore):
        assert await stream._command("HVALS", "shoal:{s}:one:bodies") == [b"three"]


async def test_a_stream_is_due_at_its_earliest_time_until_it_is_postponed(stream):
    for due in (30, 20, 25):
        await stream.schedule(REF, due)
    assert (await stream.due(19, 5), await stream.due(20, 5)) == ([], [REF])
    await stream.schedule(REF, 40, postpone=True)
    assert (await stream.due(39, 5), await stream.due(40, 5)) == ([], [REF])
    await stream.schedule(REF, None, postpone=True)
    assert await stream.due(99, 5) == []
