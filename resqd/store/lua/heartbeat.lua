-- Records that a daemon is alive, and finds those that are not.
-- ARGV: daemon, dead_after, the longest gap that is no break ('0' after a failure), status,
--       whether to refresh its workers' heartbeats in Resque's hash
-- Returns {parked writes, {daemon, silence, ...}}. A daemon is listed only if this one has beaten
-- without a break for all of that silence, so an outage of Redis makes nobody look dead.
-- uses: clock, date, write

local daemon, dead_after, longest_gap, status = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local time = now()
carry_on_when_full()

local last = redis.call('HMGET', KEY.daemon .. daemon, 'beat', 'since')
local since = last[1] and math.abs(time - last[1]) < longest_gap and tonumber(last[2]) or time
redis.call('HSET', KEY.daemon .. daemon,
  'beat', seconds(time), 'since', seconds(since), 'dead_after', dead_after, 'status', status)
redis.call('ZADD', KEY.daemons, seconds(time + dead_after), daemon)

if ARGV[5] ~= '' then
  local workers, beats, today = redis.call('SMEMBERS', KEY.leases .. daemon), {}, heartbeat_date(time)
  for first = 1, #workers, 1000 do
    local last_one = math.min(first + 999, #workers)
    for i = first, last_one do beats[2 * i - 1], beats[2 * i] = workers[i], today end
    redis.pcall('SADD', KEY.workers, unpack(workers, first, last_one)) -- In case Ruby pruned them.
    redis.pcall('HSET', KEY.heartbeats, unpack(beats, 2 * first - 1, 2 * last_one))
  end
end

local parked = redis.call('LLEN', KEY.parked)
for _ = 1, math.min(parked, 500) do
  keep(unpack(cmsgpack.unpack(redis.call('LPOP', KEY.parked))))
end

local dead = {}
for _, other in ipairs(redis.call('ZRANGEBYSCORE', KEY.daemons, '-inf', seconds(time))) do
  local silence = math.max(dead_after, tonumber(redis.call('HGET', KEY.daemon .. other, 'dead_after') or 0))
  if time - since >= silence then
    dead[#dead + 1] = other
    dead[#dead + 1] = seconds(silence)
  end
end
return { parked > 0 and redis.call('LLEN', KEY.parked) or 0, dead }
