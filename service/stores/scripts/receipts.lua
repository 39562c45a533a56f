if gone() then return {'gone'} end
local reply = {'ok'}
for _, item in ipairs(redis.call('LRANGE', receipt_order, 0, -1)) do
  local key = string.match(item, '^%d+ (.*)$')
  reply[#reply + 1] = {key, redis.call('HGET', receipts, key)}
end
return reply
