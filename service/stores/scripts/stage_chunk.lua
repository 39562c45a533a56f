local draft, index, data = unpack(ARGV)
if gone() then return {'gone'} end
redis.call('HSET', pins, draft .. ' ' .. index, data)
return {'ok'}
