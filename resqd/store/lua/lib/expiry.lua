-- A full Redis may evict any key that has a TTL. So resqd lists its short-lived keys by when they
-- expire, and the heartbeat deletes them.
-- uses: clock

-- Returns whether the key was not listed before.
local function expire_after(key, lifetime)
  return redis.call('ZADD', KEY.expiries, seconds(now() + lifetime), key) == 1
end

local function delete_now(key)
  redis.call('DEL', key)
  redis.call('ZREM', KEY.expiries, key)
end
