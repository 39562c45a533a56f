"""Appends to streams' logs: one, many in a pipeline, or a large one in parts."""

import time
from collections.abc import Sequence
from contextlib import suppress

from service.stores import base
from service.stores.base import Append, Appended, Cursor, Ref
from service.stores.redis.calls import RedisCalls
from service.stores.redis.scripts import forgetting
from shoal import limits
from shoal.errors import StoreUnavailable

APPEND_BYTES = 8 * limits.MIB  # a larger append goes in parts, since a script blocks all of Redis


def _is_large(append: Append) -> bool:
    return sum(map(len, append.entries)) > APPEND_BYTES


def _appending(append: Append) -> tuple[object, ...]:
    """The values of append.lua."""
    return (
        *forgetting(),
        *(append.token, append.points, append.fields, int(append.defines), int(append.frees)),
        len(append.entries),
        *append.entries,
        *(value for receipt in append.receipts for value in receipt),
    )


def _appended(position: bytes, previous: bytes, seq: bytes) -> Appended:
    return Appended(Cursor(int(position), previous.decode()), int(seq))


async def _append_in_parts(calls: RedisCalls, ref: Ref, append: Append) -> Appended:
    """Stage the entries one by one. The append then only gives them their places."""
    fields = [f"{append.token}-{i}" for i in range(1, len(append.entries) + 1)]
    try:
        for field, data in zip(fields, append.entries, strict=True):
            await calls.run("stage_entry", ref, int(time.time()), int(append.frees), field, data)
        return await one(calls, ref, append._replace(entries=[b""] * len(fields)))
    finally:
        with suppress(StoreUnavailable, base.StreamGone):
            await calls.run("unstage_entries", ref, 0, *fields)


async def one(calls: RedisCalls, ref: Ref, append: Append) -> Appended:
    if _is_large(append):
        return await _append_in_parts(calls, ref, append)
    return _appended(*await calls.run("append", ref, *_appending(append)))


async def many(
    calls: RedisCalls, appends: Sequence[tuple[Ref, Append]]
) -> Sequence[Appended | Exception]:
    small = [(ref, _appending(append)) for ref, append in appends if not _is_large(append)]
    replies, outcomes = iter(await calls.run_all("append", small)), list[Appended | Exception]()
    for ref, append in appends:
        if not _is_large(append):
            reply = next(replies)
            outcomes.append(reply if isinstance(reply, Exception) else _appended(*reply))
            continue
        try:
            outcomes.append(await _append_in_parts(calls, ref, append))
        except Exception as error:
            outcomes.append(error.with_traceback(None))
    return outcomes
