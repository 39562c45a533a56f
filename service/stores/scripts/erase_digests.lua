-- After the new digest come the key and the seq of each receipt.
if gone() then return {'gone'} end
even_if_full()
for i = 2, #ARGV, 2 do
  local seq, rest = string.match(redis.call('HGET', receipts, ARGV[i]) or '', '^%S+ (%d+)(.*)$')
  if seq == ARGV[i + 1] then redis.call('HSET', receipts, ARGV[i], ARGV[1] .. ' ' .. seq .. rest) end
end
return {'ok'}
