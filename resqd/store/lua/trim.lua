-- Takes back the unstarted rest of a stale batch. Does nothing if the lease has moved on.
-- args: worker, batch, done (how many jobs have succeeded), kept (how many the worker keeps)
-- Returns {queue, payload} of the job in between, if there is one.
-- uses: lease

local lease = read_lease(args.worker)
if not lease or lease.batch ~= args.batch then return false end

carry_on_when_full()
settle(lease, args.done)
give_back(lease, args.kept)
save_progress(lease)
return args.done < lease.size and { lease.queue, job_at(lease, args.done + 1).payload }
