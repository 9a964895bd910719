-- Removes a daemon's keys, once it has no lease left.
-- args: daemon, silence (how long it must have been silent)
-- Returns whether it is gone.
-- uses: expiry, silence

local daemon = args.daemon
if not is_silent(daemon, args.silence) then return false end
for _, worker in ipairs(redis.call('SMEMBERS', KEY.leases .. daemon)) do
  if redis.call('EXISTS', KEY.lease .. worker) == 1 then return false end
end
redis.call('DEL', KEY.daemon .. daemon, KEY.leases .. daemon)
delete_now(KEY.inbox .. daemon)
redis.call('ZREM', KEY.daemons, daemon)
return true
