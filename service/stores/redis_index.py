"""The index of the streams in Redis, which lists them by name a page at a time.

On a cluster it cannot change in one step with a stream, so it is written before a stream is created
and after it is dropped.
"""

# Maps each incarnation to "created name".
CREATED = "shoal:streams"
# Sorts "name incarnation". A space comes before every character of a name. The hash tag puts it on
# the shard of CREATED.
NAMES = f"shoal:{{{CREATED}}}:names"
KEYS = (2, CREATED, NAMES)

ADD = """
redis.call('HSET', KEYS[1], ARGV[2], ARGV[3] .. ' ' .. ARGV[1])
redis.call('ZADD', KEYS[2], 0, ARGV[1] .. ' ' .. ARGV[2])
"""
REMOVE = """
redis.call('HDEL', KEYS[1], ARGV[2])
redis.call('ZREM', KEYS[2], ARGV[1] .. ' ' .. ARGV[2])
"""
# Format 1 kept no NAMES, so it is made anew whenever the two differ.
PAGE = """
if redis.call('HLEN', KEYS[1]) ~= redis.call('ZCARD', KEYS[2]) then
  redis.call('UNLINK', KEYS[2])
  local all = redis.call('HGETALL', KEYS[1])
  for i = 1, #all, 2 do
    redis.call('ZADD', KEYS[2], 0, string.match(all[i + 1], ' (.*)$') .. ' ' .. all[i])
  end
end
return redis.call('ZRANGEBYLEX', KEYS[2], '(' .. ARGV[1], '(' .. ARGV[2], 'LIMIT', 0, ARGV[3])
"""
