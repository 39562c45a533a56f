-- After the values below come the entries, then key, digest, offset, count and sequence by receipt.
-- An empty entry has been staged, as entries_apart.lua says, under "token-1", "token-2"...
local token, points, fields, defines, frees, entries = unpack(ARGV, 6, 11)
local first_receipt = 12 + entries

local position, previous, seen, stored_fields =
  unpack(redis.call('HMGET', meta, 'position', 'token', 'seen', 'fields'))
if not position then return {'gone'} end
if fields == '' then
  fields = stored_fields
elseif stored_fields ~= (defines == '1' and '' or fields) then
  return {'fields'}
end

local used = {'duplicates'}
for i = first_receipt, #ARGV, 5 do
  local receipt, sequence = redis.call('HGET', receipts, ARGV[i]), ARGV[i + 4] + 0
  if receipt and (sequence < 0 or sequence <= string.match(receipt, '%d+$') + 0) then
    used[#used + 1] = {ARGV[i], receipt}
  end
end
if #used > 1 then return used end

for i = 1, entries + 0 do
  if ARGV[11 + i] == '' and not redis.call('ZSCORE', apart, token .. '-' .. i) then
    return {'unstaged'}
  end
end

if frees == '1' then even_if_full() end
for i = 1, entries + 0 do
  local link = token .. ' ' .. (i == 1 and previous or token)
  if ARGV[11 + i] == '' then
    redis.call('ZADD', apart, whole(position + i), token .. '-' .. i .. ' ' .. link)
    redis.call('ZREM', apart, token .. '-' .. i)
  else
    redis.call('XADD', log, whole(position + i) .. '-0', 'link', link, 'data', ARGV[11 + i])
  end
end
if entries + 0 > 0 then
  redis.call('HSET', meta, 'position', whole(position + entries), 'token', token,
    'seen', whole(seen + points), 'fields', fields)
end

for i = first_receipt, #ARGV, 5 do
  local key, digest, offset, count, sequence = unpack(ARGV, i, i + 4)
  redis.call('HSET', receipts, key, table.concat({digest, whole(seen + offset), count, sequence}, ' '))
  if sequence + 0 < 0 then
    redis.call('RPUSH', receipt_order, whole(now + keep_seconds) .. ' ' .. key)
  else
    redis.call('ZADD', producers, now, key)
  end
end
if #ARGV > first_receipt then forget_receipts(2 * (#ARGV - first_receipt + 1) / 5) end
return {'ok', position, previous, seen}
