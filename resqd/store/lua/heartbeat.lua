-- Records that a daemon is alive, finds those that are not, and does the chores that are due.
-- args: daemon, dead_after, status
--       longest_gap    the longest gap since its last beat that is no break; 0 after a failure
--       with_workers   whether to refresh its workers' heartbeats in Resque's hash
-- Returns {whether Redis is full, parked writes, {daemon, silence, ...}}. A daemon is listed only if
-- this one has beaten without a break for all of that silence, so an outage makes nobody look dead.
-- uses: clock, date, full, write, expiry, gaps

local MOST_CHORES = 500
local daemon, time, was_full = args.daemon, now(), is_full()
carry_on_when_full()

local function record_beat(of, dead_after, ...)
  redis.call('HSET', KEY.daemon .. of, 'beat', seconds(time), 'dead_after', dead_after, ...)
  redis.call('ZADD', KEY.daemons, seconds(time + dead_after), of)
end

local last = redis.call('HMGET', KEY.daemon .. daemon, 'beat', 'since')
local since = last[1] and math.abs(time - last[1]) < args.longest_gap and tonumber(last[2]) or time
record_beat(daemon, args.dead_after, 'since', seconds(since), 'status', args.status)

-- If the break was Redis's clock going back, a dead daemon would look alive until it had caught up.
for _, other in ipairs(since == time and redis.call('ZRANGE', KEY.daemons, 0, -1) or {}) do
  local beat = redis.call('HMGET', KEY.daemon .. other, 'beat', 'dead_after')
  if tonumber(beat[1] or 0) > time + 1 then record_beat(other, beat[2], 'since', seconds(time)) end
end

if args.with_workers then
  local workers, beats, today = redis.call('SMEMBERS', KEY.leases .. daemon), {}, heartbeat_date(time)
  for first = 1, #workers, 1000 do
    local last_one = math.min(first + 999, #workers)
    for i = first, last_one do beats[2 * i - 1], beats[2 * i] = workers[i], today end
    redis.pcall('SADD', KEY.workers, unpack(workers, first, last_one)) -- In case Ruby pruned them.
    redis.pcall('HSET', KEY.heartbeats, unpack(beats, 2 * first - 1, 2 * last_one))
  end
end

for _, key in ipairs(redis.call('ZRANGEBYSCORE', KEY.expiries, '-inf', seconds(time), 'LIMIT', 0, MOST_CHORES)) do
  delete_now(key)
end

close_abandoned_gaps(time)

local parked = redis.call('LLEN', KEY.parked)
for _ = 1, math.min(parked, MOST_CHORES) do
  keep(unpack(cmsgpack.unpack(redis.call('LPOP', KEY.parked))))
end

local dead = {}
for _, other in ipairs(redis.call('ZRANGEBYSCORE', KEY.daemons, '-inf', seconds(time))) do
  local silence = math.max(args.dead_after, tonumber(redis.call('HGET', KEY.daemon .. other, 'dead_after') or 0))
  if time - since >= silence then
    dead[#dead + 1] = other
    dead[#dead + 1] = seconds(silence)
  end
end
return { was_full and 1 or 0, parked > 0 and redis.call('LLEN', KEY.parked) or 0, dead }
