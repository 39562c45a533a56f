-- A page of keys, and where the next starts. Places count the keys that are forgotten too.
if gone() then return {'gone'} end
local forgotten = (redis.call('HGET', meta, 'forgotten') or 0) + 0
local first = math.max(ARGV[1] - forgotten, 0)
local items = redis.call('LRANGE', receipt_order, whole(first), whole(first + ARGV[2] - 1))
local reply = {'ok', #items > 0 and whole(forgotten + first + #items) or '0'}
for _, item in ipairs(items) do
  local key = string.match(item, '^%d+ (.*)$')
  reply[#reply + 1] = {key, redis.call('HGET', receipts, key)}
end
return reply
