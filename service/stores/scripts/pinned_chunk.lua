if gone() then return {'gone'} end
return {'ok', redis.call('HGET', pins, ARGV[1] .. ' ' .. ARGV[2])}
