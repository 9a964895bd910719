-- Ends a worker's batch, deletes its lease and removes the worker from Resque's view.
-- ARGV: worker, batch, how long its daemon must have been silent ('' for no check),
--       then the ending of lib/lease.lua
-- Returns 1 if it closed the lease, 0 if the lease was gone, -1 if it has moved on or the daemon is alive.
-- uses: lease, silence

local worker = ARGV[1]
local lease = read_lease(worker)
if not lease then return 0 end
if lease.batch ~= tonumber(ARGV[2]) or not is_silent(lease.daemon, ARGV[3]) then return -1 end

carry_on_when_full()
end_batch(lease, 4)
redis.call('DEL', lease.key, KEY.worker .. worker, KEY.worker .. worker .. ':started',
  KEY.processed_count .. ':' .. worker, KEY.failed_count .. ':' .. worker)
redis.call('SREM', KEY.leases .. lease.daemon, worker)
redis.pcall('SREM', KEY.workers, worker)
redis.pcall('HDEL', KEY.heartbeats, worker)
return 1
