-- A queue's limit is a table with `max_running`, or a rate of `jobs` in `seconds`, or both.
-- For a rate, the queue has a list of its latest start times, the newest first.
-- uses: clock, write, expiry

local function rewrite_starts(key, shift)
  local starts = redis.call('LRANGE', key, 0, -1)
  redis.call('DEL', key)
  for _, start in ipairs(starts) do redis.call('RPUSH', key, seconds(start + shift)) end
end

local function has_free_place(queue, most)
  local key = KEY.running .. queue
  if redis.call('SCARD', key) < most then return true end
  -- Checking one at random soon finds any place whose lease somebody has deleted.
  local worker = redis.call('SRANDMEMBER', key)
  if redis.call('HEXISTS', KEY.lease .. worker, 'limited') == 1 then return false end
  redis.call('SREM', key, worker)
  return has_free_place(queue, most)
end

local function seconds_until_start(queue, limit)
  local key = KEY.starts .. queue
  local newest = redis.call('LINDEX', key, 0)
  if not newest then return 0 end
  local time = now()
  if tonumber(newest) > time then rewrite_starts(key, time - newest) end -- Redis's clock was set back.
  local oldest = redis.call('LINDEX', key, limit.jobs - 1)
  return oldest and oldest + limit.seconds - time or 0
end

-- Returns whether a job may start, and if the rate forbids it, the seconds until it will not.
-- Raises if one of the limit's keys has the wrong type.
local function is_within(queue, limit)
  if limit.max_running and not has_free_place(queue, limit.max_running) then return false end
  local wait = limit.jobs and seconds_until_start(queue, limit) or 0
  return wait <= 0, wait > 0 and wait
end

local function count_start(queue, limit, lease)
  if limit.max_running then
    redis.call('SADD', KEY.running .. queue, lease.worker)
    redis.call('HSET', lease.key, 'limited', 1)
  end
  if limit.jobs then
    local key = KEY.starts .. queue
    redis.call('LPUSH', key, seconds(now()))
    redis.call('LTRIM', key, 0, limit.jobs - 1)
    -- A list that was stored with a TTL loses it by being written anew.
    if expire_after(key, limit.seconds) and redis.call('PTTL', key) > 0 then rewrite_starts(key, 0) end
  end
end
