local name, old, header, index, chunk = unpack(ARGV)
if gone() then return {'gone'} end
if redis.call('HGET', pins, name .. ' header') ~= old then return {'ok', 0} end
local owner = redis.call('HGET', pins, name .. ' draft') or name
even_if_full()
redis.call('HSET', pins, name .. ' header', header, owner .. ' ' .. index, chunk)
return {'ok', 1}
