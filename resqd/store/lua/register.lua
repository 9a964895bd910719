-- Creates a worker's lease, or mends one that Redis has restored from an older state, and shows the
-- worker to Resque. Any batch that the worker does not know goes back to its queue.
-- args: worker, daemon, dead_after, number (of its last claim), held (by lane: the claim that filled it)
-- Returns how many of those batches are in the lease.
-- uses: clock, date, write, lease, shown

local worker, daemon, time, found = args.worker, args.daemon, now(), 0
carry_on_when_full()

local lease = open_lease(worker)
if lease and lease.number > args.number then return 0 end -- This call was held up on its way, and repeated.
for _, batch in ipairs(lease and all_batches(lease) or {}) do
  if args.held[batch.lane] == batch.number then
    found = found + 1
  else
    end_batch(lease, batch, { done = 0 })
    hide(worker, { batch.lane })
  end
end
redis.call('HSET', KEY.lease .. worker, 'v', 2, 'owner', daemon, 'number', args.number)

-- Every lease can be reached from the set of daemons, even before the first heartbeat.
redis.call('SADD', KEY.leases .. daemon, worker)
if redis.call('ZADD', KEY.daemons, 'NX', seconds(time + args.dead_after), daemon) == 1 then
  redis.call('HSET', KEY.daemon .. daemon, 'beat', seconds(time), 'since', seconds(time), 'dead_after', args.dead_after)
end

redis.pcall('SADD', KEY.workers, worker)
redis.pcall('HSET', KEY.heartbeats, worker, heartbeat_date(time))
redis.pcall('SET', KEY.worker .. worker .. KEY.worker_started_end, started_date(time), 'NX')
return found
