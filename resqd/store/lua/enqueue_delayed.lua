-- Adds jobs to resque-scheduler's keys, at the first whole second that is not early.
-- args: request (an Enqueue of store/queues.py, whose payloads name their queue)
-- Returns how many it added.
-- uses: clock

local request = args.request
local second = string.format('%d', math.ceil(request.at or now() + request.delay))
redis.call('ZADD', KEY.delayed_seconds, second, second)
redis.call('RPUSH', KEY.delayed .. second, unpack(request.payloads))
for _, entry in ipairs(request.payloads) do
  redis.pcall('SADD', KEY.delayed_index .. entry, KEY.delayed_in_index .. second)
end
return #request.payloads
