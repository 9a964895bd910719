-- Adds jobs to resque-scheduler's keys, at the first whole second that is not early.
-- ARGV: the time ('' for now), seconds after it, entries...
-- uses: clock

local second = string.format('%d', math.ceil((tonumber(ARGV[1]) or now()) + ARGV[2]))
redis.call('ZADD', KEY.delayed_seconds, second, second)
redis.call('RPUSH', KEY.delayed .. second, unpack(ARGV, 3))
for i = 3, #ARGV do
  redis.pcall('SADD', KEY.delayed_index .. ARGV[i], 'delayed:' .. second)
end
