-- Creates a worker's lease, unless it has one, and shows the worker to Resque.
-- args: worker, daemon, batch (the number of its last claim), dead_after
-- uses: clock, date, write

local worker, daemon, batch, dead_after = args.worker, args.daemon, args.batch, args.dead_after
local time = now()
carry_on_when_full()

if redis.call('EXISTS', KEY.lease .. worker) == 0 then
  redis.call('HSET', KEY.lease .. worker, 'daemon', daemon, 'batch', batch, 'size', 0, 'settled', 0)
end
-- Every lease can be reached from the set of daemons, even before the first heartbeat.
redis.call('SADD', KEY.leases .. daemon, worker)
if redis.call('ZADD', KEY.daemons, 'NX', seconds(time + dead_after), daemon) == 1 then
  redis.call('HSET', KEY.daemon .. daemon, 'beat', seconds(time), 'since', seconds(time), 'dead_after', dead_after)
end

redis.pcall('SADD', KEY.workers, worker)
redis.pcall('HSET', KEY.heartbeats, worker, heartbeat_date(time))
redis.pcall('SET', KEY.worker .. worker .. ':started', date('%04d-%02d-%02d %02d:%02d:%02d +0000', time), 'NX')
