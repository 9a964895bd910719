-- The order in which a queue's jobs run: priorities of 0 and up, the plain list, negative priorities.

-- How many of the jobs under a queue's priority key run before its plain ones.
local function count_urgent(key, kind)
  if kind == 'list' then return redis.call('LLEN', key) end -- A Resque without the plugin pushed these.
  return kind == 'zset' and redis.call('ZCOUNT', key, 0, '+inf') or 0
end
