local position, field, data, needed_from = unpack(ARGV)
if gone() then return {'gone'} end
-- One that is out of date will be refused, and may hold what has since been erased.
for _, cursor in ipairs(redis.call('HKEYS', snapshots)) do
  if string.match(cursor, '^%d+') + 0 >= position + 0 then return {'ok'} end
end
if needed_from + 0 > 1 then even_if_full() end
redis.call('HSET', parts, field, data)
remove_loose_parts(position)
return {'ok'}
