local name, index = unpack(ARGV)
if gone() then return {'gone'} end
local owner = redis.call('HGET', pins, name .. ' draft') or name
return {'ok', redis.call('HGET', pins, owner .. ' ' .. index)}
