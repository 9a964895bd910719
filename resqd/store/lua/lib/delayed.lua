-- Ruby's mover duplicates jobs when another runs beside it, so resqd stands aside.
local function has_other_scheduler()
  local prefixed = redis.call('SMEMBERS', KEY.scheduler_locks)
  return redis.call('EXISTS', KEY.ruby_scheduler, KEY.node_scheduler, unpack(prefixed)) > 0
end
