local before = tonumber(ARGV[1]) or math.huge
if gone() then return {'gone'} end
local newest, newest_position = nil, 0
for _, cursor in ipairs(redis.call('HKEYS', snapshots)) do
  local position = string.match(cursor, '^%d+') + 0
  if position > newest_position and position < before then
    newest, newest_position = cursor, position
  end
end
if not newest then return {'ok'} end
return {'ok', newest, redis.call('HGET', snapshots, newest)}
