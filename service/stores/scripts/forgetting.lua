-- Starts the scripts that forget receipts. `receipts` maps a key or a producer to its receipt,
-- `receipt_order` lists "expiry key" by age, and `producers` scores each by when it last sent.
local now, keep_seconds, least_seconds, keep_keys, keep_producers = unpack(ARGV, 1, 5)

-- Forgets up to `most` of each kind, and says whether there may be more.
local function forget_receipts(most)
  local kept, forgotten = redis.call('LLEN', receipt_order), 0
  while forgotten < math.min(kept, most) do
    local expires, key = string.match(redis.call('LINDEX', receipt_order, 0), '^(%d+) (.*)$')
    local life = kept - forgotten > keep_keys + 0 and least_seconds or keep_seconds
    if expires - keep_seconds + life >= now + 0 then break end
    redis.call('LPOP', receipt_order)
    redis.call('HDEL', receipts, key)
    forgotten = forgotten + 1
  end
  if forgotten > 0 then redis.call('HINCRBY', meta, 'forgotten', forgotten) end

  local excess, idle = math.min(redis.call('ZCARD', producers) - keep_producers, most), {}
  if excess > 0 then
    local before = '(' .. whole(now - least_seconds)
    idle = redis.call('ZRANGEBYSCORE', producers, '-inf', before, 'LIMIT', 0, whole(excess))
  end
  for _, key in ipairs(idle) do
    redis.call('ZREM', producers, key)
    redis.call('HDEL', receipts, key)
  end
  return math.max(forgotten, #idle) == most
end

