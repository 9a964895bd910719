-- Adds jobs that have metadata, one by one. A delayed one waits in resqd's own set, since other
-- schedulers would strip its metadata. A unique one is added only if its lock is free.
-- args: to (stored_name, score), when (at or delay), payloads, token (unlike any other call's),
--       unique_for (for unique jobs: how long after they are due their locks expire)
-- Returns how many were added.
-- uses: clock, write, unique, waiting

redis.call('SETRANGE', KEY.nothing, 0, '') -- A full Redis refuses this, before any job is added.
local time, when, added = now(), args.when, 0
local due = math.max(time, when.at or time + when.delay)
for i, payload in ipairs(args.payloads) do
  local job = { payload = payload, stored_name = args.to.stored_name, score = args.to.score }
  if not args.unique_for or acquire(job, time, due - time + args.unique_for) then
    added = added + 1
    if due > time then
      add_waiting(job, string.format('%s%04x', args.token, i), due, not when.at and when.delay)
    else
      push(job)
    end
  end
end
return added
