-- After the four values come the fields of the parts, if there are any.
local position, token, data, needed_from = unpack(ARGV, 1, 4)
if gone() then return {'gone'} end
local link = entry_at(position)
if not link or string.match(link, '^%S+') ~= token then return {'ok', 0} end

local kept, older = redis.call('HKEYS', snapshots), 0
for _, cursor in ipairs(kept) do
  older = math.max(older, string.match(cursor, '^%d+') + 0)
end
if position + 0 <= older then return {'ok', 0} end
for i = 5, #ARGV do
  if redis.call('HEXISTS', parts, ARGV[i]) == 0 then return {'ok', 0} end
end

if needed_from + 0 > 1 then even_if_full() end
for _, cursor in ipairs(kept) do
  if string.match(cursor, '^%d+') + 0 < older then redis.call('HDEL', snapshots, cursor) end
end
redis.call('HSET', snapshots, position .. ' ' .. token, data)
remove_loose_parts(position)
local kept_from = whole(math.min(older, needed_from + 0))
if redis.call('XTRIM', log, 'MINID', kept_from) > 0 then redis.call('HDEL', meta, 'scrubbed') end
remove_apart(0, '(' .. kept_from)
return {'ok', 1}
