-- Empties the log's first node, which may hold entries that have been trimmed.
if gone() then return {'gone'} end
if redis.call('HEXISTS', meta, 'scrubbed') == 1 then return {'ok'} end
even_if_full()
move_neighbours('XRANGE', '-', '+', 0)
redis.call('HSET', meta, 'scrubbed', 1)
return {'ok'}
