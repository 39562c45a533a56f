-- Removes those of these fields that no append has taken, and all staged before the first value.
if gone() then return {'gone'} end
for i = 2, #ARGV do
  if redis.call('ZREM', apart, ARGV[i]) == 1 then redis.call('HDEL', bodies, ARGV[i]) end
end
if ARGV[1] + 0 > 0 then remove_apart('(-' .. ARGV[1], '(0') end
return {'ok'}
