-- Pops jobs from one list or sorted set: at most `most`, and beyond the first no more than `room` bytes.
-- Returns their payloads, their scores, and the room that is left.

-- Redis cannot tell a payload's size without handing it over, so only a few are popped at a time.
local MAX_STEP, MAX_STEP_TEXT = 8, '8' -- Redis takes longer to print a number than to pop a job.

local function take_jobs(key, is_ranked, most, room)
  local payloads, scores, taken, bytes, step = {}, {}, 0, 0, 1
  local pop, stride = is_ranked and 'ZPOPMAX' or 'LPOP', is_ranked and 2 or 1
  while step > 0 do
    local popped, before = redis.call(pop, key, step == MAX_STEP and MAX_STEP_TEXT or step) or {}, taken
    for i = 1, #popped, stride do
      bytes = bytes + #popped[i]
      if bytes > room and taken > 0 then
        for last = #popped - stride + 1, i, -stride do
          if is_ranked then redis.call('ZADD', key, popped[last + 1], popped[last]) else redis.call('LPUSH', key, popped[last]) end
        end
        return payloads, scores, 0
      end
      taken = taken + 1
      payloads[taken] = popped[i]
      if is_ranked then scores[taken] = popped[i + 1] end
    end
    if taken < before + step then break end
    step = most - taken
    if step > MAX_STEP then step = MAX_STEP end
    if (room - bytes) * taken < step * bytes then
      step = math.floor((room - bytes) * taken / bytes)
      if step < 1 then return payloads, scores, 0 end
    end
  end
  return payloads, scores, room - bytes
end
