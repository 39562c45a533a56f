local definition, position, seq, by = unpack(ARGV)
redis.call('HSET', meta, 'definition', definition, 'position', position, 'seen', seq,
  'token', '', 'fields', '', 'by', by)
return {'ok'}
