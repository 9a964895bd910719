-- A lease is a hash that holds all the jobs that one worker process has claimed:
--   v          2, the version of this format
--   owner      its daemon
--   number     the number of its last claim
--   trimmed    present while it has a batch that was trimmed, which only a worker with one lane can
--   0, 1, ...  the batch of each lane that has one; see `pack_batch`
-- uses: names, write, unique, finish, limits, verdicts, lease_v1

local function open_lease(worker)
  local key = KEY.lease .. worker
  local field = redis.call('HMGET', key, 'owner', 'number', 'trimmed')
  if not field[1] then return open_v1_lease(worker) end
  return { key = key, worker = worker, daemon = field[1], number = tonumber(field[2]), is_trimmed = field[3], runs = 0 }
end

-- A batch is a run of MessagePack values:
--   number     of the claim that took it
--   index      its place among that claim's batches
--   source     the stored name of the list or sorted set that it came from
--   settled    how many of its jobs have been finished
--   size       how many are still the worker's; a trim lowers it
--   start      the time that was counted for each job against the queue's rate, or false
--   has_place  whether it holds one of the queue's max_running places
-- and then its payloads and its scores. Those are unpacked only when needed.
local pack_batch = cmsgpack.pack

local function unpack_batch(lease, lane, packed)
  local rest, number, index, source, settled, size, start, has_place = cmsgpack.unpack_limit(packed, 7)
  return {
    lane = lane, number = number, index = index, source = source, settled = settled, size = size, start = start,
    place = has_place and lease.worker .. ' ' .. lane, packed = packed, rest = rest,
  }
end

local function batch_in(lease, lane)
  local packed = redis.call('HGET', lease.key, lane)
  return packed and unpack_batch(lease, lane, packed)
end

-- The latest first, so that giving them back one by one restores the order of their queue.
local function all_batches(lease)
  if lease.batches then return lease.batches end
  local batches, fields = {}, redis.call('HGETALL', lease.key)
  for i = 1, #fields, 2 do
    if tonumber(fields[i]) then batches[#batches + 1] = unpack_batch(lease, fields[i], fields[i + 1]) end
  end
  table.sort(batches, function(a, b) return a.number > b.number or (a.number == b.number and a.index > b.index) end)
  return batches
end

local function payloads_of(batch)
  if not batch.payloads then
    batch.payloads, batch.scores = select(2, cmsgpack.unpack_limit(batch.packed, 2, batch.rest))
  end
  return batch.payloads, batch.scores
end

local function kept_payloads(batch)
  return { unpack((payloads_of(batch)), 1, batch.size) }
end

local function job_at(batch, index)
  local payloads, scores = payloads_of(batch)
  return { payload = payloads[index], stored_name = batch.source, score = scores[index] }
end

local function count_runs(lease)
  if lease.runs == 0 then return end
  redis.pcall('INCRBY', KEY.processed_count, lease.runs)
  redis.pcall('INCRBY', KEY.processed_count .. ':' .. lease.worker, lease.runs)
  lease.runs = 0
end

-- The first `done` jobs succeeded.
local function settle(lease, batch, done)
  done = math.min(done, batch.size)
  if done <= batch.settled then return end
  lease.runs = lease.runs + done - batch.settled
  if any_locks() then -- Without locks, success has no consequence but the count.
    for index = batch.settled + 1, done do finish(job_at(batch, index), DONE) end
  end
  batch.settled = done
end

-- All but the first `kept` jobs return to the head of their queue, in order. `started` of them had begun.
local function give_back(batch, kept, started)
  if kept >= batch.size then return end
  local payloads, scores = payloads_of(batch)
  local command = { scores[1] and 'ZADD' or 'LPUSH', KEY.queue .. batch.source }
  for i = batch.size, kept + 1, -1 do
    command[#command + 1] = scores[i]
    command[#command + 1] = payloads[i]
  end
  keep(unpack(command))
  redis.pcall('SADD', KEY.queues, batch.source)
  if batch.start then refund_starts(base_name(batch.source), batch.start, batch.size - kept - started) end
  batch.size = kept
end

-- Ends a batch as its report says, and gives back all of its jobs that have not ended:
--   done            how many jobs succeeded, from the first
--   outcome         of the next job, if it ended in another way; see lib/finish.lua
--   interrupted     payloads that replace the next ones, which were cut short
--   needs_verdict   whether the first of those crashed or was killed; see lib/verdicts.lua
local function end_batch(lease, batch, report)
  local done, outcome, interrupted = report.done, report.outcome, report.interrupted or {}
  settle(lease, batch, done)
  if outcome and done == batch.settled and done < batch.size then
    batch.settled = done + 1
    if outcome.kind == 'fail' or outcome.kind == 'retry' then lease.runs = lease.runs + 1 end
    if outcome.kind == 'fail' then redis.pcall('INCR', KEY.failed_count .. ':' .. lease.worker) end
    if outcome.kind == 'postpone' and batch.start then refund_starts(base_name(batch.source), batch.start, 1) end
    finish(job_at(batch, done + 1), outcome, lease.worker .. ' ' .. batch.lane .. ' ' .. batch.number)
  end
  if done < batch.size then
    for offset, payload in ipairs(interrupted) do payloads_of(batch)[done + offset] = payload end
    if report.needs_verdict then request_verdict(job_at(batch, done + 1)) end
  end
  give_back(batch, batch.settled, #interrupted)
  if batch.place then redis.pcall('SREM', KEY.running .. base_name(batch.source), batch.place) end
  redis.call('HDEL', lease.key, batch.lane, 'trimmed')
end
