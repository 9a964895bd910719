-- Adds jobs to resque-scheduler's keys, at the first whole second that is not early.
-- args: when (at or delay), entries
-- uses: clock

local second = string.format('%d', math.ceil(args.when.at or now() + args.when.delay))
redis.call('ZADD', KEY.delayed_seconds, second, second)
redis.call('RPUSH', KEY.delayed .. second, unpack(args.entries))
for _, entry in ipairs(args.entries) do
  redis.pcall('SADD', KEY.delayed_index .. entry, 'delayed:' .. second)
end
