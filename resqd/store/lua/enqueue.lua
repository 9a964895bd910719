-- Adds jobs to one queue. Any error, such as a full Redis, comes before a job is added.
-- args: request (an Enqueue of store/queues.py)
-- Returns how many it added.

local name, score, payloads = args.request.to.stored_name, args.request.to.score, args.request.payloads
redis.call('SADD', KEY.queues, name)
if score then
  local members = {}
  for i, payload in ipairs(payloads) do members[2 * i - 1], members[2 * i] = score, payload end
  redis.call('ZADD', KEY.queue .. name, unpack(members))
else
  redis.call('RPUSH', KEY.queue .. name, unpack(payloads))
end
return #payloads
