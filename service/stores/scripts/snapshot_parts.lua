-- Starts the scripts that write snapshots. `snapshots` maps "position token" to the data or, for a
-- large one, to "parts:" and the name under which `parts` has it, as "name 0", "name 1"...
-- A name starts with the position.

-- Removes the parts that are of no snapshot and from before this position.
local function remove_loose_parts(before)
  local used = {}
  for _, cursor in ipairs(redis.call('HKEYS', snapshots)) do
    if redis.call('HSTRLEN', snapshots, cursor) < 100 then
      used[redis.call('HGET', snapshots, cursor)] = true
    end
  end
  for _, field in ipairs(redis.call('HKEYS', parts)) do
    local name, position = string.match(field, '^((%d+)%S*) ')
    if position + 0 < before + 0 and not used['parts:' .. name] then
      redis.call('HDEL', parts, field)
    end
  end
end

