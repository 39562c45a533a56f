-- Starts every script. A stream's keys share a hash tag, so they are on one shard.
-- Lua has no rollback, so each script checks first and writes last. Redis refuses only the first
-- write of a script when it is out of memory, so a script that stores data starts with that.
local current, meta, log, receipts, receipt_order, snapshots, pins, producers, parts,
  apart, bodies = unpack(KEYS)

-- Lua would print 10^14 as 1e+14.
local function whole(number)
  return string.format('%.0f', number)
end

-- A first write that changes nothing and is never refused, so the rest are not either.
local function even_if_full()
  redis.call('HDEL', meta, '')
end

local function gone()
  return redis.call('EXISTS', meta) == 0
end
