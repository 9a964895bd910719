-- ARGV: worker
-- Returns {batch, queue, settled, payloads}, or nothing if the lease is gone.
-- uses: lease

local lease = read_lease(ARGV[1])
return lease and {
  lease.batch, lease.queue or '', lease.settled, lease.size > 0 and { unpack((jobs_of(lease)), 1, lease.size) } or {},
}
