if gone() then return {'gone'} end
for _, cursor in ipairs(redis.call('HKEYS', snapshots)) do
  if string.match(cursor, '^%d+') == ARGV[1] then redis.call('HDEL', snapshots, cursor) end
end
return {'ok'}
