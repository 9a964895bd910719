-- Adds jobs to one queue. Any error, such as a full Redis, comes before a job is added.
-- ARGV: the stored queue name, the score ('' for a plain list), payloads...

local queue, score = ARGV[1], ARGV[2]
redis.call('SADD', KEY.queues, queue)
if score == '' then
  redis.call('RPUSH', KEY.queue .. queue, unpack(ARGV, 3))
else
  local members = {}
  for i = 3, #ARGV do members[2 * i - 5], members[2 * i - 4] = score, ARGV[i] end
  redis.call('ZADD', KEY.queue .. queue, unpack(members))
end
