-- Takes back the unstarted rest of a stale batch. Does nothing if the lane has moved on.
-- args: worker, lane, number, done (how many jobs have succeeded), kept (how many the worker keeps)
-- uses: lease

local lease = open_lease(args.worker)
local batch = lease and batch_in(lease, args.lane)
if not batch or batch.number ~= args.number or (args.done <= batch.settled and args.kept >= batch.size) then return end

carry_on_when_full()
settle(lease, batch, args.done)
give_back(batch, args.kept, 0)
count_runs(lease)
local header = pack_batch(batch.number, batch.index, batch.source, batch.settled, batch.size, batch.start, batch.place ~= false)
redis.call('HSET', lease.key, 'trimmed', 1, args.lane, header .. string.sub(batch.packed, batch.rest + 1))
