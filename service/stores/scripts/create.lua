local definition, position, seq = unpack(ARGV)
redis.call('HSET', meta, 'definition', definition, 'position', position, 'seen', seq,
  'token', '', 'fields', '')
return {'ok'}
