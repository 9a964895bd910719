-- Scripts do not roll back, so a write that follows a removal must not fail.

-- A full Redis refuses a script's first write unless it removes something, and allows all after it.
local function carry_on_when_full()
  redis.call('DEL', KEY.nothing)
end

local function refused(reply)
  return type(reply) == 'table' and reply.err
end

-- Makes a write that carries jobs. If the key has the wrong type, the heartbeat repeats it until it works.
local function keep(...)
  if refused(redis.pcall(...)) then
    redis.call('RPUSH', KEY.parked, cmsgpack.pack({ ... }))
  end
end

-- Adds a job to the end of its queue. Here and in every script, a job is a table of:
--   payload       its bytes, which scripts never parse, because Lua's JSON rounds large integers
--   stored_name   its queue's name, with the priority suffix if it has a score
--   score         its priority as text, or nothing in a plain list
--   is_first      set if it goes to the head of a plain list instead
local function push(job)
  redis.pcall('SADD', KEY.queues, job.stored_name)
  if job.score then
    keep('ZADD', KEY.queue .. job.stored_name, job.score, job.payload)
  else
    keep(job.is_first and 'LPUSH' or 'RPUSH', KEY.queue .. job.stored_name, job.payload)
  end
end
