local first, last, most_bytes, most_records = unpack(ARGV)
if gone() then return {'gone'} end
local reply, bytes = {'ok'}, 0
repeat
  local entries = redis.call('XRANGE', log, first, last, 'COUNT', 8)
  for _, entry in ipairs(entries) do
    local id, values = entry[1], entry[2]
    reply[#reply + 1] = {id, values[2], values[4]}
    bytes = bytes + #values[4]
    if bytes >= most_bytes + 0 or #reply > most_records + 0 then return reply end
    first = '(' .. id
  end
until #entries < 8
return reply
