-- Fires a schedule, if its tick is due and no other host has fired it.
-- ARGV: schedule, its last tick as this host knows it ('' to only read), the time of the next,
--       the stored queue name, score, payload, how long its lock lasts ('' if runs may overlap)
-- Returns {the time, its last tick, 'fired', 'skipped' or ''}. A new schedule starts from now.
-- uses: clock, write, unique

local schedule, known, due, queue, score, payload, lifetime = unpack(ARGV)
local time, result = now(), ''
local last = redis.call('HGET', KEY.schedules, schedule)
last = last and string.match(last, '^%d+%.%d+ %a*$') and tonumber(string.match(last, '%d+')) < 2 ^ 34 and last

if last == known and tonumber(due) <= time then
  carry_on_when_full()
  result = (lifetime == '' or lock(payload, lifetime)) and 'fired' or 'skipped'
  if result == 'fired' then push(queue, score, payload) end
end
if not last or result ~= '' then
  carry_on_when_full()
  last = seconds(time) .. ' ' .. result -- Not `due`: this is how missed ticks collapse into one.
  redis.call('HSET', KEY.schedules, schedule, last)
end
return { seconds(time), last, result }
