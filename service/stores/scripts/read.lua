local first, last, most_bytes, most_records = unpack(ARGV)
if gone() then return {'gone'} end
local reply, bytes, wanted = {'ok'}, 0, first + 0

-- Each of these says whether the reply is full.
local function add(position, link, data)
  reply[#reply + 1] = {position, link, data}
  bytes, wanted = bytes + #data, position + 1
  return bytes >= most_bytes + 0 or #reply > most_records + 0
end

local function add_apart(to)
  if wanted > to then return false end
  local low, high = whole(math.max(wanted, 0)), whole(to)
  local found = redis.call('ZRANGEBYSCORE', apart, low, high, 'WITHSCORES', 'LIMIT', 0, most_records)
  for i = 1, #found, 2 do
    local field, link = string.match(found[i], '^(%S+) (.*)$')
    if add(found[i + 1] + 0, link, redis.call('HGET', bodies, field)) then return true end
  end
end

repeat
  local entries = redis.call('XRANGE', log, first, last, 'COUNT', 8)
  for _, entry in ipairs(entries) do
    local position = string.sub(entry[1], 1, -3) + 0
    if add_apart(position - 1) or add(position, entry[2][2], entry[2][4]) then return reply end
    first = '(' .. entry[1]
  end
until #entries < 8
add_apart(last + 0)
return reply
