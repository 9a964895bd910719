-- Says whether a limit would let a job start now.
-- args: queue, limit (see lib/limits.lua)
-- uses: write, limits

carry_on_when_full()
local is_usable, batches, jobs = pcall(allowance, args.queue, args.limit, 1, 1)
return not is_usable or batches * jobs > 0
