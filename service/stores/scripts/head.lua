if gone() then return {'gone'} end
return {'ok', unpack(redis.call('HMGET', meta, 'position', 'token'))}
