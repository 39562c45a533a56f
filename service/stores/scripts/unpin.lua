local name = ARGV[1]
if gone() then return {'gone'} end
local existed, chunk = redis.call('HDEL', pins, name .. ' header'), 0
while redis.call('HDEL', pins, name .. ' ' .. whole(chunk)) == 1 do chunk = chunk + 1 end
return {'ok', existed}
