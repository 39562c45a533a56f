-- After `behind` come the position, the start of the old data, and the new data of each entry.
if gone() then return {'gone'} end
local cursors = redis.call('HKEYS', snapshots)
if #cursors == 0 then return {'ok', 0} end
for _, cursor in ipairs(cursors) do
  if string.match(cursor, '^%d+') + 0 < ARGV[1] + 0 then return {'ok', 0} end
end
local found = {}
for i = 2, #ARGV, 3 do
  local link, data, field = entry_at(ARGV[i])
  if link then
    if string.sub(data, 1, #ARGV[i + 1]) ~= ARGV[i + 1] then return {'ok', 0} end
    found[#found + 1] = {ARGV[i], link, ARGV[i + 2], #data, field}
  end
end

even_if_full()
for _, entry in ipairs(found) do
  local position, link, data, _, field = unpack(entry)
  if field then redis.call('HSET', bodies, field, data) else move_apart(position, link, data) end
end
for _, entry in ipairs(found) do
  move_neighbours('XRANGE', entry[1], '+', entry[4])
  move_neighbours('XREVRANGE', entry[1], '-', entry[4])
end
return {'ok', 1}
