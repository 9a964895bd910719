-- A unique job's payload ends in "unique":"<lock>.<token>". That text is called its holder, and the job
-- holds the lock while the lock's key has its token. Each holder is also listed under its queue, with
-- the time at which it expires, so that daemons can find the locks whose jobs are gone.
-- uses: clock, names

local function holder_of(payload)
  return string.match(string.sub(payload, -200), '"unique":"(%x+%.%x+)"}}[^"]*$')
end

local function lock_of(holder)
  local name, token = string.match(holder, '(%x+)%.(%x+)')
  return KEY.unique .. name, token, name
end

-- When the holder's lock expires, and its queue. Nothing for a lock that has a TTL instead.
local function details_of(holder)
  local expiry, queue = string.match(redis.call('HGET', KEY.holders, holder) or '', '^(%S+) (.*)')
  return tonumber(expiry or ''), queue
end

local function any_locks()
  return redis.call('EXISTS', KEY.holders, KEY.any_unique) > 0
end

local function release(holder)
  local key, token = lock_of(holder)
  if redis.call('GET', key) == token then redis.call('DEL', key) end
  local _, queue = details_of(holder)
  if not queue then return end
  redis.call('HDEL', KEY.holders, holder)
  redis.call('SREM', KEY.holders_in .. queue, holder)
  if redis.call('EXISTS', KEY.holders_in .. queue) == 0 then redis.call('SREM', KEY.locked_queues, queue) end
end

-- Takes the job's lock for `lifetime` seconds from `time`. Returns whether it was free.
local function acquire(job, time, lifetime)
  local holder, queue = holder_of(job.payload), base_name(job.stored_name)
  local key, token, name = lock_of(holder)
  if not redis.call('SET', key, token, 'NX') then
    local other = name .. '.' .. redis.call('GET', key)
    if (details_of(other) or math.huge) > time then return false end
    release(other)
    redis.call('SET', key, token)
  end
  redis.call('HSET', KEY.holders, holder, seconds(time + lifetime) .. ' ' .. queue)
  redis.call('SADD', KEY.holders_in .. queue, holder)
  redis.call('SADD', KEY.locked_queues, queue)
  -- Format 1 promises this key to every daemon that shares the queue.
  if redis.call('PTTL', KEY.any_unique) < lifetime * 1000 then
    redis.call('SET', KEY.any_unique, 1, 'PX', string.format('%d', math.ceil(lifetime * 1000) + 60000))
  end
  return true
end
