-- Ruby's mover duplicates jobs when another runs beside it, so resqd stands aside.
local function has_other_scheduler()
  return redis.call('EXISTS', KEY.ruby_scheduler, KEY.node_scheduler) > 0
end
