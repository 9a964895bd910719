-- Changes nothing.
-- args: worker
-- Returns {batch, queue, settled, payloads}, or nothing if the lease is gone.
-- uses: lease

local lease = read_lease(args.worker)
return lease and { lease.batch, lease.queue or '', lease.settled, kept_payloads(lease) }
