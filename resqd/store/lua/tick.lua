-- Fires a schedule, if its tick is due and no other host has fired it.
-- args: schedule
--       known      its last tick as this host knows it; left out, the script only reads
--       restart    whether to count from now, because that tick is far in the future
--       due        the time of the next tick
--       request    what to enqueue then; see lib/enqueue.lua
-- Returns {the time, its last tick, 'fired', 'skipped' or '', its last run}. A tick is stored as its time
-- and its result. A new schedule starts from now.
-- uses: clock, write, enqueue

local schedule, time, result = args.schedule, now(), ''
local stored = redis.call('HGET', KEY.schedules, schedule)
stored = stored and string.match(stored, '^%d+%.%d+ %a*$') and tonumber(string.match(stored, '%d+')) < 2 ^ 34 and stored
local last = stored or args.known -- A host that dropped the schedule has deleted it, but this one goes on.
local last_run = last and string.match(last, '(.+) fired') or redis.call('HGET', KEY.schedule_runs, schedule)

if not last or (last == args.known and args.restart) then
  last = seconds(time) .. ' '
elseif last == args.known and args.due <= time then
  carry_on_when_full()
  result = enqueue_each(args.request) == 1 and 'fired' or 'skipped'
  if result == 'fired' then last_run = seconds(time) end
  last = seconds(time) .. ' ' .. result -- Not `due`: this is how missed ticks collapse into one.
end
if last ~= stored then
  carry_on_when_full()
  redis.call('HSET', KEY.schedules, schedule, last)
  if last_run then redis.call('HSET', KEY.schedule_runs, schedule, last_run) end
end
return { seconds(time), last, result, last_run }
