if gone() then return {'gone'} end
local reply = {'ok'}
for _, field in ipairs(redis.call('HKEYS', pins)) do
  local name = string.match(field, '^(.*) header$')
  if name then reply[#reply + 1] = {name, redis.call('HGET', pins, field)} end
end
return reply
