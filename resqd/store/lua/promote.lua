-- Moves waiting jobs that are due to their queues.
-- ARGV: the most to move
-- Returns the seconds until the next is due, or nothing if none waits.
-- uses: clock, write, envelope

if redis.call('TYPE', KEY.waiting).ok ~= 'zset' then return false end
local time, bytes = now(), 0
for _ = 1, tonumber(ARGV[1]) do
  local first = redis.call('ZRANGE', KEY.waiting, 0, 0, 'WITHSCORES')
  if not first[1] then return false end
  if tonumber(first[2]) > time then return seconds(first[2] - time) end
  redis.call('ZREMRANGEBYRANK', KEY.waiting, 0, 0)
  push(open_envelope(first[1]))
  bytes = bytes + #first[1]
  if bytes > 256 * 1024 then break end
end
return '0'
