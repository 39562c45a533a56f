local position, field, data, needed_from = unpack(ARGV)
if gone() then return {'gone'} end
if needed_from + 0 > 1 then even_if_full() end
redis.call('HSET', parts, field, data)
remove_loose_parts(position)
return {'ok'}
