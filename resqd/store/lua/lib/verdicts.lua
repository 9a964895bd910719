-- A job that crashed or was killed goes back to its queue, for a worker to retry it or fail it. That runs
-- none of its code, so no pause, limit or other work should hold it up. A hint says where to find it.
-- uses: names, expiry

local END_OF_PAYLOAD, MOST_LOOKED_AT = -200, 200

local function request_verdict(job)
  local hint = cmsgpack.pack(job.stored_name, job.score or false, string.sub(job.payload, END_OF_PAYLOAD))
  redis.call('SADD', KEY.verdicts, hint)
  expire_after(KEY.verdicts, 600)
end

local function take_hinted(source, score, ending)
  local key = KEY.queue .. source
  if redis.call('TYPE', key).ok ~= (score and 'zset' or 'list') then return end
  for at = 0, MOST_LOOKED_AT do
    local payload = score and redis.call('ZREVRANGEBYSCORE', key, score, score, 'LIMIT', at, 1)[1]
      or not score and redis.call('LINDEX', key, at)
    if not payload then return end
    if string.sub(payload, END_OF_PAYLOAD) == ending then
      if score then redis.call('ZREM', key, payload) else redis.call('LREM', key, 1, payload) end
      return { payload = payload, stored_name = source, score = score or nil }
    end
  end
end

-- Takes one such job from one of these queues, if there is any.
local function take_for_verdict(names)
  local is_served = {}
  for _, name in ipairs(names) do is_served[name] = true end
  for _, hint in ipairs(redis.call('SMEMBERS', KEY.verdicts)) do
    local source, score, ending = cmsgpack.unpack(hint)
    if is_served[source] or is_served[base_name(source)] then
      redis.call('SREM', KEY.verdicts, hint)
      if redis.call('EXISTS', KEY.verdicts) == 0 then delete_now(KEY.verdicts) end
      local job = take_hinted(source, score, ending)
      if job then return job end
    end
  end
end
