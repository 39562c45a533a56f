local name, header, draft, count, most_windows, most_bytes = unpack(ARGV)
if gone() then return {'gone'} end
if redis.call('HEXISTS', pins, name .. ' header') == 1 then return {'ok', 0} end
local windows, pinned, chunks = survey()
if #(chunks[draft] or {}) ~= count + 0 then return {'lost'} end
local bytes = 0
for owner, fields in pairs(chunks) do
  if pinned[owner] or owner == draft then
    for _, field in ipairs(fields) do bytes = bytes + redis.call('HSTRLEN', pins, field) end
  end
end
if windows >= most_windows + 0 or bytes > most_bytes + 0 then return {'full'} end

redis.call('HSET', pins, name .. ' header', header, name .. ' draft', draft)
return {'ok', 1}
