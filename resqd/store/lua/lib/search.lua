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

-- In MessagePack, which keeps payloads as they are. It may also find a holder that is only mentioned.
local function search_packed(values, visit)
  for _, packed in ipairs(values) do
    local _, at = string.find(packed, '"unique":"', 1, true)
    while at do
      local holder = string.match(packed, '^%x+%.%x+', at + 1)
      if holder then visit(holder) end
      _, at = string.find(packed, '"unique":"', at, true)
    end
  end
end

local function all_leases()
  local keys = {}
  for _, daemon in ipairs(redis.call('ZRANGE', KEY.daemons, 0, -1)) do
    for _, worker in ipairs(redis.call('SMEMBERS', KEY.leases .. daemon)) do keys[#keys + 1] = KEY.lease .. worker end
  end
  return keys
end
