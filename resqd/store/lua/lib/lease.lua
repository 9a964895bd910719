-- A lease is a hash that holds the one batch a worker has claimed:
--   daemon    its owner
--   batch     the number of the claim
--   queue     the queue's name, without the priority suffix
--   source    the stored name of the list or sorted set that it came from
--   jobs      payloads and scores (for a sorted set), in MessagePack
--   size      how many of them are still the worker's; a trim lowers it
--   settled   how many of them have been finished
--   limited   set if the worker holds one of the queue's max_running places
--   running   what the supervisor has published about the running job
-- uses: write, unique, finish

local function read_lease(worker)
  local key = KEY.lease .. worker
  local field = redis.call('HMGET', key, 'daemon', 'batch', 'queue', 'source', 'size', 'settled', 'limited', 'running')
  return field[1] and {
    key = key, worker = worker, daemon = field[1], batch = tonumber(field[2]), queue = field[3], source = field[4],
    size = tonumber(field[5]), settled = tonumber(field[6]), limited = field[7], running = field[8],
  }
end

-- Unpacked only when needed: a batch of plain jobs that all succeed is settled by its count.
local function payloads_of(lease)
  if not lease.payloads then
    lease.payloads, lease.scores = cmsgpack.unpack(redis.call('HGET', lease.key, 'jobs'))
  end
  return lease.payloads, lease.scores
end

local function kept_payloads(lease)
  return lease.size > 0 and { unpack((payloads_of(lease)), 1, lease.size) } or {}
end

local function job_at(lease, index)
  local payloads, scores = payloads_of(lease)
  return { payload = payloads[index], stored_name = lease.source, score = scores[index] }
end

local function count_runs(lease, runs)
  redis.pcall('INCRBY', KEY.processed_count, runs)
  redis.pcall('INCRBY', KEY.processed_count .. ':' .. lease.worker, runs)
end

-- The first `done` jobs succeeded.
local function settle(lease, done)
  done = math.min(done, lease.size)
  if done <= lease.settled then return end
  count_runs(lease, done - lease.settled)
  if any_locks() then -- Without locks, success has no consequence but the count.
    for index = lease.settled + 1, done do finish(job_at(lease, index), DONE) end
  end
  lease.settled = done
end

-- All but the first `kept` jobs return to the head of their queue, in order.
local function give_back(lease, kept)
  if kept >= lease.size then return end
  local payloads, scores = payloads_of(lease)
  local command = { scores[1] and 'ZADD' or 'LPUSH', KEY.queue .. lease.source }
  for i = lease.size, kept + 1, -1 do
    command[#command + 1] = scores[i]
    command[#command + 1] = payloads[i]
  end
  keep(unpack(command))
  redis.pcall('SADD', KEY.queues, lease.source)
  lease.size = kept
end

-- Written at once, so that a script which fails later on can be repeated.
local function save_progress(lease)
  redis.call('HSET', lease.key, 'settled', lease.settled, 'size', lease.size)
end

-- Ends the batch as the report says:
--   done          how many jobs succeeded, from the first
--   outcome       of the next job, if it ended in another way; see lib/finish.lua
--   interrupted   payloads that replace the next ones, which were cut short
-- All jobs that have not ended go back to their queue.
local function end_batch(lease, report)
  if lease.size == 0 and not (lease.limited or lease.running) then return end
  local done, outcome = report.done, report.outcome
  settle(lease, done)
  if outcome and done == lease.settled and done < lease.size then
    lease.settled = done + 1
    if outcome.kind ~= 'snooze' then count_runs(lease, 1) end
    if outcome.kind == 'fail' then redis.pcall('INCR', KEY.failed_count .. ':' .. lease.worker) end
    finish(job_at(lease, done + 1), outcome, lease.worker .. ' ' .. lease.batch)
  end
  for offset, payload in ipairs(done < lease.size and report.interrupted or {}) do
    payloads_of(lease)[done + offset] = payload
  end
  give_back(lease, lease.settled)
  save_progress(lease)
  if lease.limited then redis.pcall('SREM', KEY.running .. lease.queue, lease.worker) end
  if lease.running then redis.call('DEL', KEY.worker .. lease.worker) end
  if lease.limited or lease.running then redis.call('HDEL', lease.key, 'limited', 'running') end
end
