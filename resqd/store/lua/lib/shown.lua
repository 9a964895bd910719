-- Resque shows one job for each worker. So a lane whose job is shown appears as a worker of its own, until
-- that job ends. A process's first lane has the process's own id, which stays.

local function hide(worker, lanes)
  local key = KEY.shown_lanes .. worker
  for i, id in ipairs(redis.call('HMGET', key, unpack(lanes))) do
    if id then
      redis.call('HDEL', key, lanes[i])
      redis.call('DEL', KEY.worker .. id, KEY.shown .. id)
      if id ~= worker then
        redis.call('DEL', KEY.worker .. id .. KEY.worker_started_end)
        redis.pcall('SREM', KEY.workers, id)
      end
    end
  end
end

local function hide_all(worker)
  for _, lane in ipairs(redis.call('HKEYS', KEY.shown_lanes .. worker)) do hide(worker, { lane }) end
end
