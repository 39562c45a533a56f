-- A tally is "position events incidents". One that is ahead of the log is from before a failover.
local head, last = unpack(redis.call('HMGET', meta, 'position', 'tally'))
if not head then return {'gone'} end
local position = ARGV[1] + 0
if position <= head + 0 and position > string.match(last or '0', '^%d+') + 0 then
  redis.call('HSET', meta, 'tally', table.concat(ARGV, ' '))
end
return {'ok'}
