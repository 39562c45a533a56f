-- After the nine values below come the entries, then key, digest, offset and count by receipt.
local token, points, fields, defines, frees, entries, keep_keys, keep_seconds, now =
  unpack(ARGV, 1, 9)
local first_receipt = 10 + entries

local position, previous, seen, stored_fields =
  unpack(redis.call('HMGET', meta, 'position', 'token', 'seen', 'fields'))
if not position then return {'gone'} end
if fields == '' then
  fields = stored_fields
elseif stored_fields ~= (defines == '1' and '' or fields) then
  return {'fields'}
end

local used = {'duplicates'}
for i = first_receipt, #ARGV, 4 do
  local receipt = redis.call('HGET', receipts, ARGV[i])
  if receipt then used[#used + 1] = {ARGV[i], receipt} end
end
if #used > 1 then return used end

if frees == '1' then even_if_full() end
for i = 1, entries + 0 do
  local link = token .. ' ' .. (i == 1 and previous or token)
  redis.call('XADD', log, whole(position + i) .. '-0', 'link', link, 'data', ARGV[9 + i])
end
redis.call('HSET', meta, 'position', whole(position + entries), 'token', token,
  'seen', whole(seen + points), 'fields', fields)

local kept = 0
for i = first_receipt, #ARGV, 4 do
  local receipt = ARGV[i + 1] .. ' ' .. whole(seen + ARGV[i + 2]) .. ' ' .. ARGV[i + 3]
  redis.call('HSET', receipts, ARGV[i], receipt)
  kept = redis.call('RPUSH', receipt_order, whole(now + keep_seconds) .. ' ' .. ARGV[i])
end
while kept > 0 do
  local expires, key = string.match(redis.call('LINDEX', receipt_order, 0), '^(%d+) (.*)$')
  if kept <= keep_keys + 0 and expires + 0 >= now + 0 then break end
  redis.call('LPOP', receipt_order)
  redis.call('HDEL', receipts, key)
  kept = kept - 1
end
return {'ok', position, previous, seen}
