-- In format 1 each lane had a lease of its own, with one batch. This reads one as today's, for recovery.
local function open_v1_lease(worker)
  local key = KEY.lease .. worker
  local field = redis.call('HMGET', key, 'daemon', 'batch', 'source', 'settled', 'size', 'limited', 'jobs')
  if not field[1] then return false end
  local number = tonumber(field[2])
  local batch = field[7] and {
    lane = '0', number = number, source = field[3], settled = tonumber(field[4]), size = tonumber(field[5]),
    place = field[6] and worker, packed = field[7], rest = 0,
  }
  return { key = key, worker = worker, daemon = field[1], number = number, runs = 0, batches = { batch or nil } }
end
