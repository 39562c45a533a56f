"""The index of the streams in Redis, which lists them by name a page at a time.

On a cluster it cannot change in one step with a stream, so it is written before a stream is created
and after it is dropped.
"""

import time

from service.stores import base
from service.stores.base import Listing, Ref
from service.stores.redis.calls import RedisCalls
from service.stores.redis.scripts import current_key, key_of

# Maps each incarnation to "created name".
CREATED = "shoal:streams"
# Sorts "name incarnation". A space comes before every character of a name. The hash tag puts it on
# the shard of CREATED.
NAMES = f"shoal:{{{CREATED}}}:names"
_KEYS = (CREATED, NAMES)
_PIPELINED = 250  # streams at a time, so that a long listing does not hold up the event loop

_ADD = """
redis.call('HSET', KEYS[1], ARGV[2], ARGV[3] .. ' ' .. ARGV[1])
redis.call('ZADD', KEYS[2], 0, ARGV[1] .. ' ' .. ARGV[2])
"""
_REMOVE = """
redis.call('HDEL', KEYS[1], ARGV[2])
redis.call('ZREM', KEYS[2], ARGV[1] .. ' ' .. ARGV[2])
"""
# Format 1 kept no NAMES, so it is made anew whenever the two differ.
_PAGE = """
if redis.call('HLEN', KEYS[1]) ~= redis.call('ZCARD', KEYS[2]) then
  redis.call('UNLINK', KEYS[2])
  local all = redis.call('HGETALL', KEYS[1])
  for i = 1, #all, 2 do
    redis.call('ZADD', KEYS[2], 0, string.match(all[i + 1], ' (.*)$') .. ' ' .. all[i])
  end
end
return redis.call('ZRANGEBYLEX', KEYS[2], '(' .. ARGV[1], '(' .. ARGV[2], 'LIMIT', 0, ARGV[3])
"""


async def add(calls: RedisCalls, ref: Ref) -> None:
    await calls.evaluate(_ADD, _KEYS, *ref, time.time())


async def remove(calls: RedisCalls, ref: Ref) -> None:
    await calls.evaluate(_REMOVE, _KEYS, *ref)


async def _listings(calls: RedisCalls, refs: list[Ref]) -> list[Listing]:
    """Of those that are published."""
    listings = []
    for start in range(0, len(refs), _PIPELINED):
        pipeline, some = calls.client.pipeline(transaction=False), refs[start:][:_PIPELINED]
        for ref in some:
            pipeline.get(current_key(ref.name))
            pipeline.hmget(key_of(ref, "meta"), "seen", "position", "by", "tally")
        replies = await calls.send(pipeline.execute)
        for ref, current, meta in zip(some, replies[::2], replies[1::2], strict=True):
            seen, position, by, counts = meta
            if seen and current == ref.incarnation.encode():
                field, tally = by.decode() if by else None, map(int, (counts or b"").split())
                listings.append(Listing(*ref, int(seen), int(position), field, base.Tally(*tally)))
    return listings


async def page(calls: RedisCalls, prefix: str, after: str, limit: int) -> list[Listing]:
    found: list[Listing] = []
    start, end = max(prefix, f"{after} {base.AFTER_NAMES}"), prefix + base.AFTER_NAMES
    while wanted := limit - len(found):  # more than one round only if there are drafts
        names = [n.decode() for n in await calls.evaluate(_PAGE, _KEYS, start, end, wanted)]
        found += await _listings(calls, [Ref(*name.split(" ")) for name in names])
        if len(names) < wanted:
            break
        start = names[-1]
    return found


async def count(calls: RedisCalls) -> int:
    return int(await calls.command("HLEN", CREATED))


async def drafts(calls: RedisCalls, before: float) -> list[Ref]:
    old = []
    for incarnation, value in (await calls.command("HGETALL", CREATED)).items():
        created, name = value.decode().split(" ", 1)
        if float(created) < before:
            old.append(Ref(name, incarnation.decode()))
    published = {listing.ref for listing in await _listings(calls, old)}
    return [ref for ref in old if ref not in published]
