-- A move is a stored `entry` and what becomes of it: it joins a queue as `job`, or ends with `outcome`.
-- With neither, it is a member of the waiting set that joins its own queue.
-- uses: write, waiting, finish

-- The caller has taken the entry from where it was, which for a delayed one is the list of `second`.
local function carry_out(move, second)
  if second then redis.pcall('SREM', KEY.delayed_index .. move.entry, KEY.delayed_in_index .. second) end
  if move.outcome then return finish({ payload = move.entry }, move.outcome) end
  push(move.job or waiting_job(move.entry))
end

local function forget_if_empty(second)
  if redis.call('EXISTS', KEY.delayed .. second) == 0 then redis.call('ZREM', KEY.delayed_seconds, second) end
end
