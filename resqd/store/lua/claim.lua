-- Ends the batches that a worker has finished, and moves new ones into its lease, one for each free lane.
-- Repeating a number returns the same jobs.
-- args: worker, number
--       done            the lanes whose whole batch succeeded
--       done_size       how many jobs each of those was given
--       reports         how other batches ended, each with its `lane`; see lib/lease.lua
--       lanes           the free lanes, to be filled in this order
--       batch_size      the most jobs for a lane; above 1, there is only one lane
--       sources         queues: their names in order, in MessagePack
--                       limits: by queue, in MessagePack, if there are any; see lib/limits.lua
--                       known: how many queues the worker knows to exist, if it has globs
--       has_places      whether any of its batches may hold a max_running place
--       look_for_more   whether to say if work is left
--       plugin_locks    keys to release
-- Returns nothing if the lease is gone or Redis has forgotten claims, as after a failover. Else it returns
-- {{queue, payloads, ...}, notes}. Notes are name, value pairs:
--   more        work is left for another worker
--   again       claim again at once, even if no job came
--   queues      the set of queues has changed, so nothing was claimed
--   wait        a rate limit frees up in this many seconds
--   unusable    this queue's key has the wrong type
--   locks       plugin locks are in use
-- uses: clock, names, order, lease, limits, shown, verdicts, take_jobs, plugin_locks

local MAX_BYTES, QUEUES_PER_LOOK = 256 * 1024, 32
local LATEST_START = 0.02 -- A worker starts no job of a batch later than this.
local lanes, sources, claimed, notes = args.lanes, args.sources, {}, {}

local function note(name, value)
  notes[#notes + 1] = name
  notes[#notes + 1] = value or ''
end

local function reply_with(source, payloads)
  claimed[#claimed + 1] = base_name(source)
  claimed[#claimed + 1] = payloads
end

local lease = open_lease(args.worker)
if not lease or args.number < lease.number or args.number > lease.number + 1 then return false end
if args.number == lease.number then
  for _, lane in ipairs(lanes) do
    local batch = batch_in(lease, lane)
    if batch then reply_with(batch.source, kept_payloads(batch)) end
  end
  -- The first reply's notes are lost, so have the worker look again and wake another.
  note('more')
  note('queues')
  if redis.call('EXISTS', KEY.plugin_locks) == 1 then note('locks') end
  return { claimed, notes }
end

carry_on_when_full()

-- One look spares the common claim several.
local shown_key = KEY.shown_lanes .. args.worker
local is_plain = redis.call('EXISTS', shown_key, KEY.holders, KEY.any_unique, KEY.verdicts, KEY.plugin_locks) == 0

local reports = args.reports
if is_plain and not args.has_places and not lease.is_trimmed then -- This spares reading their payloads.
  lease.runs = args.done[1] and args.done_size * redis.call('HDEL', lease.key, unpack(args.done)) or 0
else
  for _, lane in ipairs(args.done) do reports[#reports + 1] = { lane = lane, done = args.done_size } end
end
local ended = {}
for i, report in ipairs(reports) do
  local batch = batch_in(lease, report.lane)
  if batch then end_batch(lease, batch, report) end
  ended[i] = report.lane
end
count_runs(lease)
if ended[1] and not is_plain then hide(args.worker, ended) end
if release_plugin_locks(args.plugin_locks) or (not is_plain and redis.call('EXISTS', KEY.plugin_locks) == 1) then
  note('locks')
end

local filled, room, limits = 0, MAX_BYTES, nil

-- Nothing that can fail may come between a pop and this.
local function store(source, payloads, scores, start, has_place)
  local fields, number, first = { 'number', args.number }, args.number, filled
  if args.batch_size > 1 then
    filled = filled + 1
    fields[3], fields[4] = lanes[filled], pack_batch(number, filled, source, 0, #payloads, start, has_place, payloads, scores)
  else
    local payload, score = {}, {}
    for i = 1, #payloads do
      filled, payload[1], score[1] = filled + 1, payloads[i], scores[i]
      fields[2 * i + 1], fields[2 * i + 2] = lanes[filled], pack_batch(number, filled, source, 0, 1, start, has_place, payload, score)
    end
  end
  redis.call('HSET', lease.key, unpack(fields))
  for at = first + 1, has_place and filled or 0 do
    redis.call('SADD', KEY.running .. base_name(source), args.worker .. ' ' .. lanes[at])
  end
  reply_with(source, payloads)
end

local function wants_more()
  return filled < #lanes and room > 0
end

-- Takes what the queue may give from one of its keys.
local function take_from(queue, source, is_ranked, available)
  local limit, batches = limits and limits[queue], #lanes - filled
  local most = math.min(available, batches * args.batch_size)
  if limit then
    local is_usable, places, starts, wait = pcall(allowance, queue, limit, batches, most)
    if not is_usable then return note('unusable', queue) end
    if wait then note('wait', seconds(wait)) end
    most = math.min(places * args.batch_size, starts)
    if most < 1 then return end
  end
  local payloads, scores
  payloads, scores, room = take_jobs(KEY.queue .. source, is_ranked, most, room)
  local start = limit and limit.jobs and seconds(now() + (args.batch_size > 1 and #payloads > 1 and LATEST_START or 0))
  store(source, payloads, scores, start or false, limit and limit.max_running ~= nil or false)
  if start then count_starts(queue, limit, start, #payloads) end
  return true
end

-- In the order of lib/order.lua.
local function take_from_queue(name)
  local queue = base_name(name)
  local ranked = queue .. SUFFIX
  local ranked_type = redis.call('TYPE', KEY.queue .. ranked).ok
  local plain_type = name == queue and redis.call('TYPE', KEY.queue .. queue).ok or 'none'
  if ranked_type == 'none' and plain_type == 'none' then return end
  if plain_type ~= 'none' and plain_type ~= 'list' then note('unusable', queue) end
  if ranked_type ~= 'none' and ranked_type ~= 'zset' and ranked_type ~= 'list' then note('unusable', ranked) end
  if redis.pcall('SISMEMBER', KEY.paused, queue) == 1 then return end
  limits = limits or sources.limits and cmsgpack.unpack(sources.limits)

  local urgent, source, took = count_urgent(KEY.queue .. ranked, ranked_type), ranked, nil
  if urgent > 0 then
    took = take_from(queue, ranked, ranked_type == 'zset', urgent)
  elseif plain_type == 'list' then
    source = queue
    took = take_from(queue, queue, false, math.huge)
  elseif ranked_type == 'zset' then
    took = take_from(queue, ranked, true, math.huge)
  end
  -- Lanes are left, so this part of the queue is empty or at its limit. Its next part may not be.
  if took and wants_more() and (urgent > 0 or (source == queue and ranked_type == 'zset')) then
    return take_from_queue(name)
  end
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

local function take_in_order(names)
  for first = 1, #names, QUEUES_PER_LOOK do
    local last = math.min(first + QUEUES_PER_LOOK - 1, #names)
    if wants_more() and (#names <= 2 or any_exist(names, first, last)) then
      for i = first, last do
        if wants_more() then take_from_queue(names[i]) end
      end
    end
    if not wants_more() then
      if not args.look_for_more then return end
      if any_exist(names, first, last) then return note('more') end
    end
  end
end

if lanes[1] then
  local names = cmsgpack.unpack(sources.queues)
  local crashed = not is_plain and redis.call('EXISTS', KEY.verdicts) == 1 and take_for_verdict(names)
  if crashed then
    store(crashed.stored_name, { crashed.payload }, { crashed.score }, false, false)
    note('again')
  elseif redis.pcall('GET', KEY.pause_all) ~= 'true' then
    local existing = sources.known and redis.pcall('SCARD', KEY.queues)
    if type(existing) == 'number' and existing ~= sources.known then note('queues') else take_in_order(names) end
    if room <= 0 then note('again') end
  end
end
if filled == 0 then redis.call('HSET', lease.key, 'number', args.number) end
return { claimed, notes }
