-- Ends a worker's batch, deletes its lease and removes the worker from Resque's view.
-- args: worker, batch, report (see lib/lease.lua), silence (how long its daemon must have been silent)
-- Returns whether it did. It does not if the lease is gone or has moved on, or if the daemon is alive.
-- uses: lease, silence

local worker = args.worker
local lease = read_lease(worker)
if not lease or lease.batch ~= args.batch or not is_silent(lease.daemon, args.silence) then return false end

carry_on_when_full()
end_batch(lease, args.report)
redis.call('DEL', lease.key, KEY.worker .. worker, KEY.worker .. worker .. ':started',
  KEY.processed_count .. ':' .. worker, KEY.failed_count .. ':' .. worker)
redis.call('SREM', KEY.leases .. lease.daemon, worker)
redis.pcall('SREM', KEY.workers, worker)
redis.pcall('HDEL', KEY.heartbeats, worker)
return true
