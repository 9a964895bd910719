-- One worker at a time, across all hosts, may hold back its other lanes to run a suspect job alone.
-- args: worker, is_wanted (false gives the turn up)
-- Returns whether this worker has the turn.
-- uses: write

carry_on_when_full()
local holder = redis.call('GET', KEY.soloist)
if holder and holder ~= args.worker and redis.call('EXISTS', KEY.lease .. holder) == 1 then return false end
if args.is_wanted then redis.call('SET', KEY.soloist, args.worker) else redis.call('DEL', KEY.soloist) end
return args.is_wanted
