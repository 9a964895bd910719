-- Moves waiting jobs that are due to their queues.
-- args: most (to move)
-- Returns the seconds until the next is due, or nothing if none waits.
-- uses: clock, write, waiting

if redis.call('TYPE', KEY.waiting).ok ~= 'zset' then return false end
local time, bytes = now(), 0
for _ = 1, args.most do
  local first = redis.call('ZRANGE', KEY.waiting, 0, 0, 'WITHSCORES')
  if not first[1] then
    redis.call('DEL', KEY.latest_delay)
    return false
  end
  if tonumber(first[2]) > time then return seconds(first[2] - time) end
  redis.call('ZREMRANGEBYRANK', KEY.waiting, 0, 0)
  push(waiting_job(first[1]))
  bytes = bytes + #first[1]
  if bytes > 256 * 1024 then break end
end
return '0'
