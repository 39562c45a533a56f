local now, frees, field, data = unpack(ARGV)
if gone() then return {'gone'} end
if frees == '1' then even_if_full() end
redis.call('HSET', bodies, field, data)
redis.call('ZADD', apart, '-' .. now, field)
return {'ok'}
