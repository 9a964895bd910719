-- Once Redis's clock has been set back, jobs would wait longer than their delays. This looks at some.
-- args: cursor
-- Returns the next cursor, which is '0' at the end.
-- uses: clock, write, waiting

local time = now()
if tonumber(redis.call('ZSCORE', KEY.latest_delay, 'began') or 0) < time + 1 then return '0' end

carry_on_when_full()
local cursor, found = unpack(redis.call('ZSCAN', KEY.waiting, args.cursor, 'COUNT', 200))
for i = 1, #found, 2 do
  local delay = waiting_delay(found[i])
  if delay then redis.call('ZADD', KEY.waiting, 'LT', seconds(time + delay), found[i]) end
end
if cursor == '0' then redis.call('ZADD', KEY.latest_delay, seconds(time), 'began') end
return cursor
