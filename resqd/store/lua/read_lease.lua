-- Changes nothing.
-- args: worker
-- Returns {number, {{lane, number, queue, settled, payloads}, ...}}, or nothing if the lease is gone.
-- uses: names, lease

local lease, batches = open_lease(args.worker), {}
for i, batch in ipairs(lease and all_batches(lease) or {}) do
  batches[i] = { batch.lane, batch.number, base_name(batch.source), batch.settled, kept_payloads(batch) }
end
return lease and { lease.number, batches }
