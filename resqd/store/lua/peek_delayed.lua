-- Reads the first of resque-scheduler's entries that are due.
-- args: most (to read)
-- Returns {seconds to wait, {second, abridged entry, ...}}, or nothing if there is none or another scheduler runs.
-- uses: clock, delayed, abridge

if redis.call('TYPE', KEY.delayed_seconds).ok ~= 'zset' or has_other_scheduler() then return false end
local MAX_BYTES = 256 * 1024
local time, most, bytes, due = now(), args.most, 0, {}
local next_ones = redis.call('ZRANGE', KEY.delayed_seconds, 0, most - 1, 'WITHSCORES')

for i = 1, #next_ones, 2 do
  local second, wait = next_ones[i], next_ones[i + 1] - time
  if wait > 0 then return { due[1] and '0' or seconds(math.min(wait, 3600)), due } end
  if redis.call('TYPE', KEY.delayed .. second).ok ~= 'list' then
    redis.call('ZREM', KEY.delayed_seconds, second) -- Its entries were removed.
  else
    for index = 0, most do
      if #due == 2 * most or bytes >= MAX_BYTES then return { '0', due } end
      local entry = redis.call('LINDEX', KEY.delayed .. second, index)
      if not entry then break end
      if due[1] and #entry >= MAX_BYTES then return { '0', due } end -- A large entry comes alone.
      due[#due + 1], due[#due + 2], bytes = second, abridge(entry), bytes + #entry
    end
  end
end
return { '0', due }
