-- Takes back the unstarted rest of a stale batch. Does nothing if the lease has moved on.
-- ARGV: worker, batch, how many jobs are done, how many the worker keeps
-- Returns {queue, payload} of the job in between, if there is one.
-- uses: lease

local lease = read_lease(ARGV[1])
if not lease or lease.batch ~= tonumber(ARGV[2]) then return false end
local done, kept = tonumber(ARGV[3]), tonumber(ARGV[4])

carry_on_when_full()
settle(lease, done)
give_back(lease, kept)
save_progress(lease)
return done < lease.size and { lease.queue, jobs_of(lease)[done + 1] }
