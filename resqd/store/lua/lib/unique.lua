-- A unique job's stamp ends in "unique":"<lock>.<token>", and it holds the lock while that has its token.

local function lock_of(payload)
  return string.match(string.sub(payload, -200), '"unique":"(%x+)%.(%x+)"}}[^"]*$')
end

-- Returns whether the lock was free.
local function lock(payload, lifetime)
  local name, token = lock_of(payload)
  local ms = string.format('%d', math.ceil(lifetime * 1000))
  if not redis.call('SET', KEY.unique .. name, token, 'NX', 'PX', ms) then return false end
  if redis.call('PTTL', KEY.any_unique) < tonumber(ms) then
    redis.call('SET', KEY.any_unique, 1, 'PX', ms)
  end
  return true
end

local function unlock(payload)
  local name, token = lock_of(payload)
  if name and redis.call('GET', KEY.unique .. name) == token then
    redis.call('DEL', KEY.unique .. name)
  end
end
