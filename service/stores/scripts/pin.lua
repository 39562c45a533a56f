-- `pins` maps "name header" to the header and "name 0", "name 1"... to the chunks.
local name, size, most_windows, most_bytes, header = unpack(ARGV, 1, 5)
if gone() then return {'gone'} end
if redis.call('HEXISTS', pins, name .. ' header') == 1 then return {'ok', 0} end
local windows, bytes = 1, size + 0
for _, field in ipairs(redis.call('HKEYS', pins)) do
  if string.match(field, ' header$') then
    windows = windows + 1
  else
    bytes = bytes + redis.call('HSTRLEN', pins, field)
  end
end
if windows > most_windows + 0 or bytes > most_bytes + 0 then return {'full'} end

redis.call('HSET', pins, name .. ' header', header)
for i = 6, #ARGV do
  redis.call('HSET', pins, name .. ' ' .. whole(i - 6), ARGV[i])
end
return {'ok', 1}
