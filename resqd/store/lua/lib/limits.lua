-- A queue's limit is a table with `max_running`, or a rate of `jobs` in `seconds`, or both.
-- For a rate, the queue has a list of its latest start times, the newest first.
-- uses: clock, write, expiry

local function rewrite_starts(key, shift)
  local starts = redis.call('LRANGE', key, 0, -1)
  redis.call('DEL', key)
  for _, start in ipairs(starts) do redis.call('RPUSH', key, seconds(start + shift)) end
end

-- A place is named by its worker and lane. In format 1 of the lease, the worker was the lane.
local function is_in_use(place)
  local worker, lane = string.match(place, '^(%S+) (%d+)$')
  return redis.call('HEXISTS', KEY.lease .. (worker or place), lane or 'limited') == 1
end

local function free_places(queue, most)
  local key = KEY.running .. queue
  local free = most - redis.call('SCARD', key)
  if free > 0 then return free end
  -- Checking one at random soon finds any place whose lease somebody has deleted.
  local place = redis.call('SRANDMEMBER', key)
  if is_in_use(place) then return 0 end
  redis.call('SREM', key, place)
  return free_places(queue, most)
end

-- How many of the `wanted` jobs may start, and if not all, the seconds until one more may.
local function free_starts(queue, limit, wanted)
  local key, time = KEY.starts .. queue, now()
  local newest = redis.call('LINDEX', key, 0)
  if newest and newest - time > 0.1 then rewrite_starts(key, time - newest) end -- Redis's clock was set back.
  local most = math.min(wanted, limit.jobs)
  local oldest = redis.call('LRANGE', key, limit.jobs - most, limit.jobs - 1)
  for at = #oldest, 1, -1 do
    local wait = oldest[at] + limit.seconds - time
    if wait > 0 then return most - at, wait end
  end
  return most, most < wanted and limit.seconds
end

-- How many batches may run and how many jobs may start, and the seconds until the rate allows more.
-- Raises if one of the limit's keys has the wrong type.
local function allowance(queue, limit, batches, jobs)
  local wait
  if limit.max_running then batches = math.min(batches, free_places(queue, limit.max_running)) end
  if limit.jobs and batches > 0 then jobs, wait = free_starts(queue, limit, jobs) end
  return batches, jobs, wait
end

local function count_starts(queue, limit, start, count)
  local key, starts = KEY.starts .. queue, {}
  for i = 1, count do starts[i] = start end
  redis.call('LPUSH', key, unpack(starts))
  redis.call('LTRIM', key, 0, limit.jobs - 1)
  -- A list that was stored with a TTL loses it by being written anew.
  if expire_after(key, limit.seconds + 0.1) and redis.call('PTTL', key) > 0 then rewrite_starts(key, 0) end
end

-- For jobs that were counted but did not start.
local function refund_starts(queue, start, count)
  if count > 0 then redis.pcall('LREM', KEY.starts .. queue, count, start) end
end
