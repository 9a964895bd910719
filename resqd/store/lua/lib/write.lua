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

-- `queue` is the stored name, with the suffix if `score` is not empty.
local function push(queue, score, payload)
  redis.pcall('SADD', KEY.queues, queue)
  if score == '' then
    keep('RPUSH', KEY.queue .. queue, payload)
  else
    keep('ZADD', KEY.queue .. queue, score, payload)
  end
end
