-- Removes a daemon's keys, once it has no lease left.
-- ARGV: daemon, how long it must have been silent ('' for no check)
-- Returns whether it is gone.
-- uses: silence

local daemon = ARGV[1]
if not is_silent(daemon, ARGV[2]) then return 0 end
for _, worker in ipairs(redis.call('SMEMBERS', KEY.leases .. daemon)) do
  if redis.call('EXISTS', KEY.lease .. worker) == 1 then return 0 end
end
redis.call('DEL', KEY.daemon .. daemon, KEY.leases .. daemon, KEY.inbox .. daemon)
redis.call('ZREM', KEY.daemons, daemon)
return 1
