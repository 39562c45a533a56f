-- Starts the scripts that use the entries kept apart from `log`, which is a Redis stream: those
-- that have been rewritten, since a stream's entries cannot be, and those of a large append.
-- `bodies` maps a field to an entry's data, and `apart` scores "field link" by its position. While
-- an append is being staged, its bare fields are scored by minus the time.

-- The link and the data of the entry at a position, and its field if it is apart.
local function entry_at(position)
  local member = redis.call('ZRANGEBYSCORE', apart, position, position)[1]
  if member then
    local field, link = string.match(member, '^(%S+) (.*)$')
    return link, redis.call('HGET', bodies, field), field
  end
  local entry = redis.call('XRANGE', log, position, position)[1]
  if entry then return entry[2][2], entry[2][4] end
end

local function remove_apart(low, high)
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', apart, low, high)) do
    redis.call('HDEL', bodies, string.match(member, '^%S+'))
  end
  redis.call('ZREMRANGEBYSCORE', apart, low, high)
end

local function move_apart(position, link, data)
  redis.call('HSET', bodies, position, data)
  redis.call('ZADD', apart, position, position .. ' ' .. link)
  redis.call('XDEL', log, position)
end

-- XDEL and XTRIM only mark an entry. Its bytes stay, in dumps too, until its whole node has gone.
-- So this moves every entry that can share a node with one of `size` bytes, on one side of it.
local NODE_BYTES = 4096 -- the default stream-node-max-bytes
local function move_neighbours(range, from, to, size)
  while size < NODE_BYTES do
    local entry = redis.call(range, log, from, to, 'COUNT', 1)[1]
    if not entry then return end
    size = size + #entry[2][4] + #entry[2][2]
    if size < NODE_BYTES then move_apart(string.match(entry[1], '^%d+'), entry[2][2], entry[2][4]) end
  end
end

