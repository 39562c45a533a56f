-- A page of producers, and where the next starts.
if gone() then return {'gone'} end
local cursor, found = unpack(redis.call('ZSCAN', producers, ARGV[1], 'COUNT', ARGV[2]))
local reply = {'ok', cursor}
for i = 1, #found, 2 do
  reply[#reply + 1] = {found[i], redis.call('HGET', receipts, found[i])}
end
return reply
