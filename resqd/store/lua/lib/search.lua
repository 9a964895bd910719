-- Looks for the holders of uniqueness locks among stored jobs. `visit` is called with each one.
-- uses: unique

local READ = { list = 'LRANGE', zset = 'ZRANGE' }

-- Returns how many entries there were in that part of the key, and their bytes.
local function search_key(key, first, last, visit)
  local command, bytes = READ[redis.call('TYPE', key).ok], 0
  local entries = command and redis.call(command, key, first, last) or {}
  for _, entry in ipairs(entries) do
    local holder = string.find(entry, '"unique":"', -200, true) and holder_of(entry)
    if holder then visit(holder) end
    bytes = bytes + #entry
  end
  return #entries, bytes
end

local function search_packed(packed, visit)
  for _, payload in ipairs(cmsgpack.unpack(packed)) do
    local holder = holder_of(tostring(payload))
    if holder then visit(holder) end
  end
end

local function search_leases(queue, visit)
  for _, daemon in ipairs(redis.call('ZRANGE', KEY.daemons, 0, -1)) do
    for _, worker in ipairs(redis.call('SMEMBERS', KEY.leases .. daemon)) do
      if redis.call('HGET', KEY.lease .. worker, 'queue') == queue then
        search_packed(redis.call('HGET', KEY.lease .. worker, 'jobs'), visit)
      end
    end
  end
end
