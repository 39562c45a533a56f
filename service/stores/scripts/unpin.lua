local name = ARGV[1]
if gone() then return {'gone'} end
local owner = redis.call('HGET', pins, name .. ' draft') or name
local existed, chunk = redis.call('HDEL', pins, name .. ' header', name .. ' draft'), 0
while redis.call('HDEL', pins, owner .. ' ' .. whole(chunk)) == 1 do chunk = chunk + 1 end
return {'ok', existed}
