local draft, before = unpack(ARGV)
if gone() then return {'gone'} end
local _, pinned, chunks = survey()
for owner, fields in pairs(chunks) do
  if not pinned[owner] and (owner == draft or string.match(owner, '%d+') + 0 < before + 0) then
    for _, field in ipairs(fields) do redis.call('HDEL', pins, field) end
  end
end
return {'ok'}
