-- Adds jobs to one queue. Any error, such as a full Redis, comes before a job is added.
-- args: to (stored_name, score), payloads

local name, score = args.to.stored_name, args.to.score
redis.call('SADD', KEY.queues, name)
if score then
  local members = {}
  for i, payload in ipairs(args.payloads) do members[2 * i - 1], members[2 * i] = score, payload end
  redis.call('ZADD', KEY.queue .. name, unpack(members))
else
  redis.call('RPUSH', KEY.queue .. name, unpack(args.payloads))
end
