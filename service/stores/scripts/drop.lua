if redis.call('GET', current) == ARGV[1] then redis.call('DEL', current) end
redis.call('UNLINK', meta, log, receipts, receipt_order, snapshots, pins, producers, parts,
  apart, bodies)
return {'ok'}
