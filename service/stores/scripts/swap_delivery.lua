-- It is beside the log, so a failover that loses events also forgets that they were sent.
local old, new = unpack(ARGV)
if gone() then return {'gone'} end
local found = redis.call('HGET', meta, 'delivery') or ''
if found ~= old then return {'ok', found} end
even_if_full()
redis.call('HSET', meta, 'delivery', new)
return {'ok', new}
