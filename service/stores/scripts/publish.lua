if gone() then return {'gone'} end
return {'ok', redis.call('SETNX', current, ARGV[1])}
