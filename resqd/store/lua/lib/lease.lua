-- A lease is a hash that holds the one batch a worker has claimed:
--   daemon    its owner
--   batch     the number of the claim
--   queue     the queue's name, without the priority suffix
--   source    the stored name of the list or sorted set that it came from
--   jobs      payloads and scores (for a sorted set), in MessagePack
--   size      how many of them are still the worker's; a trim lowers it
--   settled   how many of them are counted as done
--   limited   set if the worker holds one of the queue's max_running places
--   running   what the supervisor has published about the running job
-- uses: clock, write, unique, envelope

local function read_lease(worker)
  local key = KEY.lease .. worker
  local field = redis.call('HMGET', key, 'daemon', 'batch', 'queue', 'source', 'size', 'settled', 'limited', 'running')
  return field[1] and {
    key = key, worker = worker, daemon = field[1], batch = tonumber(field[2]), queue = field[3], source = field[4],
    size = tonumber(field[5]), settled = tonumber(field[6]), limited = field[7], running = field[8],
  }
end

local function jobs_of(lease)
  if not lease.jobs then
    lease.jobs, lease.scores = cmsgpack.unpack(redis.call('HGET', lease.key, 'jobs'))
  end
  return lease.jobs, lease.scores
end

local function count(counter, lease, jobs)
  redis.pcall('INCRBY', counter, jobs)
  redis.pcall('INCRBY', counter .. ':' .. lease.worker, jobs)
end

-- The first `done` jobs succeeded.
local function settle(lease, done)
  done = math.min(done, lease.size)
  if done <= lease.settled then return end
  count(KEY.processed_count, lease, done - lease.settled)
  if redis.call('EXISTS', KEY.any_unique) == 1 then
    local jobs = jobs_of(lease)
    for i = lease.settled + 1, done do unlock(jobs[i]) end
  end
  lease.settled = done
end

-- All but the first `kept` jobs return to the head of their queue, in order.
local function give_back(lease, kept)
  if kept >= lease.size then return end
  local jobs, scores = jobs_of(lease)
  local command = { scores[1] and 'ZADD' or 'LPUSH', KEY.queue .. lease.source }
  for i = lease.size, kept + 1, -1 do
    command[#command + 1] = scores[i]
    command[#command + 1] = jobs[i]
  end
  keep(unpack(command))
  redis.pcall('SADD', KEY.queues, lease.source)
  lease.size = kept
end

-- At once, so that a script which fails later on can be repeated.
local function save_progress(lease)
  redis.call('HSET', lease.key, 'settled', lease.settled, 'size', lease.size)
end

-- Ends the batch as ARGV[at...] says: done, action, delay, data...
-- The first `done` jobs succeeded, the action applies to the next, and the rest go back.
--   fail     data is its failure record
--   retry    data is the payload that runs after the delay
--   snooze   likewise, but the run is not counted
--   mark     each datum replaces one payload before it goes back
local function end_batch(lease, at)
  if lease.size == 0 and not (lease.limited or lease.running) then return end
  local done, action, delay, data = tonumber(ARGV[at]), ARGV[at + 1], ARGV[at + 2], ARGV[at + 3]
  settle(lease, done)
  if action ~= '' and done < lease.size then
    local jobs, scores = jobs_of(lease)
    if action == 'mark' then
      for i = at + 3, #ARGV do jobs[done + i - at - 2] = ARGV[i] end
    elseif done == lease.settled then
      lease.settled = done + 1
      if action ~= 'snooze' then count(KEY.processed_count, lease, 1) end
      if action == 'fail' then
        count(KEY.failed_count, lease, 1)
        keep('RPUSH', KEY.failed, data)
        unlock(jobs[done + 1])
      else
        local token = string.sub(redis.sha1hex(lease.worker .. ' ' .. lease.batch), 1, 16)
        keep('ZADD', KEY.waiting, seconds(now() + delay), envelope(token, lease.source, scores[done + 1] or '', data))
      end
    end
  end
  give_back(lease, lease.settled)
  save_progress(lease)
  if lease.limited then redis.pcall('SREM', KEY.running .. lease.queue, lease.worker) end
  if lease.running then redis.call('DEL', KEY.worker .. lease.worker) end
  if lease.limited or lease.running then redis.call('HDEL', lease.key, 'limited', 'running') end
end
