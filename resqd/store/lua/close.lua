-- Ends all of a worker's batches, deletes its lease and removes the worker from Resque's view.
-- args: worker, number (of its last claim), reports (see claim.lua; a batch without one has not started),
--       silence (how long its daemon must have been silent), is_partial (end only the reported batches)
-- Returns whether it did. It does not if the lease is gone or has moved on, or if the daemon is alive.
-- uses: lease, shown, silence

local worker = args.worker
local lease = open_lease(worker)
if not lease or lease.number ~= args.number or not is_silent(lease.daemon, args.silence) then return false end

carry_on_when_full()
if args.is_partial then
  for _, report in ipairs(args.reports) do
    local batch = batch_in(lease, report.lane)
    if batch then end_batch(lease, batch, report) end
    hide(worker, { report.lane })
  end
  count_runs(lease)
  -- No claim follows or repeats this number. So if the worker is alive after all, it must register again.
  redis.call('HSET', lease.key, 'number', -2)
  return true
end

local reports = {}
for _, report in ipairs(args.reports) do reports[report.lane] = report end
for _, batch in ipairs(all_batches(lease)) do end_batch(lease, batch, reports[batch.lane] or { done = 0 }) end
count_runs(lease)

hide_all(worker)
redis.call('DEL', lease.key, KEY.worker .. worker, KEY.worker .. worker .. KEY.worker_started_end,
  KEY.processed_count .. ':' .. worker, KEY.failed_count .. ':' .. worker)
redis.call('SREM', KEY.leases .. lease.daemon, worker)
if redis.call('GET', KEY.soloist) == worker then redis.call('DEL', KEY.soloist) end
redis.pcall('SREM', KEY.workers, worker)
redis.pcall('HDEL', KEY.heartbeats, worker)
return true
