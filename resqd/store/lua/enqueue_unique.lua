-- Adds each job whose lock is free. A delayed one waits in resqd's own set, since other schedulers
-- would strip the stamp that releases the lock.
-- ARGV: the stored queue name, the score, the time ('' for now), seconds after it,
--       how long after that the lock expires, payloads...
-- Returns how many were added.
-- uses: clock, write, unique, envelope

local queue, score = ARGV[1], ARGV[2]
local time = now()
local due = math.max(time, (tonumber(ARGV[3]) or time) + ARGV[4])
local added = 0
for i = 6, #ARGV do
  if lock(ARGV[i], due - time + ARGV[5]) then
    added = added + 1
    if due > time then
      keep('ZADD', KEY.waiting, seconds(due), envelope(select(2, lock_of(ARGV[i])), queue, score, ARGV[i]))
    else
      push(queue, score, ARGV[i])
    end
  end
end
return added
