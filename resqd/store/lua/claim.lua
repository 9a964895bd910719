-- Ends a worker's last batch and moves the next into its lease. Repeating a number returns the same batch.
-- ARGV: worker, number, how many jobs it wants, its queues in order (JSON), their limits (JSON),
--       how many queues it knows to exist ('' if it has no globs), whether to look for more work,
--       plugin locks to release (JSON), then the ending of lib/lease.lua
-- Returns nothing if the lease is gone, else {jobs, queue, notes}. Notes are name, value pairs:
--   more        work is left for another worker
--   queues      the set of queues has changed, so nothing was claimed
--   wait        a rate limit frees up in this many seconds
--   unusable    this queue's key has the wrong type
--   locks       plugin locks are in use
-- uses: lease, plugin_locks

local worker, number, want = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local MAX_BYTES, MAX_STEP, QUEUES_PER_LOOK = 256 * 1024, 64, 32

local lease = read_lease(worker)
if not lease or number < lease.batch then return false end
if number == lease.batch then
  -- The first reply's notes are lost, so have the worker look again and wake another.
  local notes = { 'more', '', 'queues', '' }
  if redis.call('EXISTS', KEY.plugin_locks) == 1 then notes[5], notes[6] = 'locks', '' end
  return { lease.size > 0 and { unpack((jobs_of(lease)), 1, lease.size) } or {}, lease.queue or '', notes }
end

carry_on_when_full()
-- Nothing that can fail comes between a pop and the write of the lease.
-- A gap means that Redis has forgotten claims, as after a failover. The ending is not about this batch.
if number > lease.batch + 1 then ARGV[9], ARGV[10] = 0, '' end
end_batch(lease, 9)

local jobs, scores, notes = {}, {}, {}

local function note(name, value)
  notes[#notes + 1] = name
  notes[#notes + 1] = value or ''
end

-- Pops in steps, sized by what it has seen, so that large payloads make small batches.
local function take(key, most, is_ranked)
  local bytes, step = 0, 1
  while step > 0 do
    local popped, before = redis.call(is_ranked and 'ZPOPMAX' or 'LPOP', key, step) or {}, #jobs
    local taken = before
    for i = 1, #popped, is_ranked and 2 or 1 do
      taken = taken + 1
      jobs[taken], bytes = popped[i], bytes + #popped[i]
      if is_ranked then scores[taken] = popped[i + 1] end
    end
    if taken < before + step then return end
    step = math.min(most - taken, MAX_STEP, math.floor((MAX_BYTES - bytes) * taken / (bytes + 1)))
  end
end

local function is_within(queue, limit)
  local running = limit.max_running and redis.pcall('SCARD', KEY.running .. queue)
  local oldest = limit.jobs and redis.pcall('LINDEX', KEY.starts .. queue, limit.jobs - 1)
  if refused(running) or refused(oldest) then return note('unusable', queue) end
  if running and running >= limit.max_running then return false end
  local wait = oldest and oldest + limit.seconds - now() or 0
  if wait > 0 then note('wait', seconds(wait)) end
  return wait <= 0
end

local function store(queue, source)
  redis.call('HSET', lease.key, 'batch', ARGV[2], 'queue', queue, 'source', source,
    'jobs', cmsgpack.pack(jobs, scores), 'size', #jobs, 'settled', 0)
end

local function charge(queue, limit)
  if limit.max_running then
    redis.call('SADD', KEY.running .. queue, worker)
    redis.call('HSET', lease.key, 'limited', 1)
  end
  if limit.jobs then
    redis.call('LPUSH', KEY.starts .. queue, seconds(now()))
    redis.call('LTRIM', KEY.starts .. queue, 0, limit.jobs - 1)
    redis.call('PEXPIRE', KEY.starts .. queue, string.format('%d', math.ceil(limit.seconds * 1000)))
  end
end

local function base_name(name)
  return #name > #SUFFIX and string.sub(name, -#SUFFIX) == SUFFIX and string.sub(name, 1, -#SUFFIX - 1) or name
end

-- Priorities of 0 and up, then the plain list, then negative priorities. Returns the queue.
local function take_from(name)
  local queue = base_name(name)
  local ranked = queue .. SUFFIX
  local ranked_type = redis.call('TYPE', KEY.queue .. ranked).ok
  local plain_type = name == queue and redis.call('TYPE', KEY.queue .. queue).ok or 'none'
  if ranked_type == 'none' and plain_type == 'none' then return end
  if plain_type ~= 'none' and plain_type ~= 'list' then note('unusable', queue) end
  if ranked_type ~= 'none' and ranked_type ~= 'zset' and ranked_type ~= 'list' then note('unusable', ranked) end
  if redis.pcall('SISMEMBER', KEY.paused, queue) == 1 then return end
  local limit = ARGV[5] ~= '{}' and cjson.decode(ARGV[5])[queue]
  if limit and not is_within(queue, limit) then return end

  local most, source = limit and 1 or want, ranked
  local urgent = ranked_type == 'zset' and redis.call('ZCOUNT', KEY.queue .. ranked, 0, '+inf') or 0
  if urgent > 0 then
    take(KEY.queue .. ranked, math.min(most, urgent), true)
  elseif ranked_type == 'list' then -- A Resque without the plugin pushed these.
    take(KEY.queue .. ranked, most, false)
  elseif plain_type == 'list' then
    source = queue
    take(KEY.queue .. queue, most, false)
  elseif ranked_type == 'zset' then
    take(KEY.queue .. ranked, most, true)
  else
    return
  end
  store(queue, source)
  if limit then charge(queue, limit) end
  return queue
end

local function any_exist(names, first, last)
  local keys = {}
  for i = first, last do
    local key = KEY.queue .. names[i]
    keys[#keys + 1] = key
    keys[#keys + 1] = key .. SUFFIX
  end
  return redis.call('EXISTS', unpack(keys)) > 0
end

local function take_first(names)
  local queue
  for first = 1, #names, QUEUES_PER_LOOK do
    local last = math.min(first + QUEUES_PER_LOOK - 1, #names)
    if not queue and (#names <= 2 or any_exist(names, first, last)) then
      for i = first, last do
        queue = take_from(names[i])
        if queue then break end
      end
    end
    if queue and ARGV[7] == '' then break end
    if queue and any_exist(names, first, last) then
      note('more')
      break
    end
  end
  return queue
end

for _, name in ipairs(ARGV[8] ~= '' and cjson.decode(ARGV[8]) or {}) do
  if redis.call('DEL', KEY.namespace .. name) == 1 then note_plugin_locks() end
end
if redis.call('EXISTS', KEY.plugin_locks) == 1 then note('locks') end

local queue
if want > 0 and redis.pcall('GET', KEY.pause_all) ~= 'true' then
  local existing = ARGV[6] ~= '' and redis.pcall('SCARD', KEY.queues)
  if type(existing) == 'number' and existing ~= tonumber(ARGV[6]) then
    note('queues')
  else
    queue = take_first(cjson.decode(ARGV[4]))
  end
end
if not queue then store('', '') end
return { jobs, queue or '', notes }
