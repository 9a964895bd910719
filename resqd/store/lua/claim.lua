-- Ends a worker's last batch and moves the next into its lease. Repeating a number returns the same batch.
-- args: worker, number
--       report          how the last batch ended; see lib/lease.lua
--       want            the most jobs to claim
--       sources         queues: their names in order, in MessagePack
--                       limits: by queue, in MessagePack, if there are any; see lib/limits.lua
--                       known: how many queues the worker knows to exist, if it has globs
--       look_for_more   whether to say if work is left
--       plugin_locks    keys to release
-- Returns nothing if the lease is gone, else {payloads, queue, notes}. Notes are name, value pairs:
--   more        work is left for another worker
--   queues      the set of queues has changed, so nothing was claimed
--   wait        a rate limit frees up in this many seconds
--   unusable    this queue's key has the wrong type
--   locks       plugin locks are in use
-- uses: names, lease, limits, plugin_locks

local MAX_BYTES, MAX_STEP, QUEUES_PER_LOOK = 256 * 1024, 64, 32
local sources = args.sources

local lease = read_lease(args.worker)
if not lease or args.number < lease.batch then return false end
if args.number == lease.batch then
  -- The first reply's notes are lost, so have the worker look again and wake another.
  local notes = { 'more', '', 'queues', '' }
  if redis.call('EXISTS', KEY.plugin_locks) == 1 then notes[5], notes[6] = 'locks', '' end
  return { kept_payloads(lease), lease.queue or '', notes }
end

carry_on_when_full()

-- A gap means that Redis has forgotten claims, as after a failover. The report is not about this batch.
end_batch(lease, args.number == lease.batch + 1 and args.report or { done = 0 })

local payloads, scores, notes, limits = {}, {}, {}, nil

local function note(name, value)
  notes[#notes + 1] = name
  notes[#notes + 1] = value or ''
end

-- Pops in steps, sized by what it has seen, so that large payloads make small batches.
-- Nothing that can fail may come between this and `store`.
local function take(key, most, is_ranked)
  local bytes, step = 0, 1
  while step > 0 do
    local popped, before = redis.call(is_ranked and 'ZPOPMAX' or 'LPOP', key, step) or {}, #payloads
    local taken = before
    for i = 1, #popped, is_ranked and 2 or 1 do
      taken = taken + 1
      payloads[taken], bytes = popped[i], bytes + #popped[i]
      if is_ranked then scores[taken] = popped[i + 1] end
    end
    if taken < before + step then return end
    step = math.min(most - taken, MAX_STEP, math.floor((MAX_BYTES - bytes) * taken / (bytes + 1)))
  end
end

local function store(queue, source)
  redis.call('HSET', lease.key, 'batch', args.number, 'queue', queue, 'source', source,
    'jobs', cmsgpack.pack(payloads, scores), 'size', #payloads, 'settled', 0)
end

local function may_start(queue, limit)
  local is_usable, allowed, wait = pcall(is_within, queue, limit)
  if not is_usable then return note('unusable', queue) end
  if wait then note('wait', seconds(wait)) end
  return allowed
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
  limits = limits or sources.limits and cmsgpack.unpack(sources.limits)
  local limit = limits and limits[queue]
  if limit and not may_start(queue, limit) then return end

  local most, source = limit and 1 or args.want, ranked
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
  if limit then count_start(queue, limit, lease) end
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
    if queue and not args.look_for_more then break end
    if queue and any_exist(names, first, last) then
      note('more')
      break
    end
  end
  return queue
end

release_plugin_locks(args.plugin_locks)
if redis.call('EXISTS', KEY.plugin_locks) == 1 then note('locks') end

local queue
if args.want > 0 and redis.pcall('GET', KEY.pause_all) ~= 'true' then
  local existing = sources.known and redis.pcall('SCARD', KEY.queues)
  if type(existing) == 'number' and existing ~= sources.known then
    note('queues')
  else
    queue = take_first(cmsgpack.unpack(sources.queues))
  end
end
if not queue then store('', '') end
return { payloads, queue or '', notes }
