-- Looks, in one step, in every place where a queue's jobs can be. Changes nothing.
-- args: holders, keys (the lists and sorted sets to search)
-- Returns those of the holders whose jobs are nowhere.
-- uses: search

local STEP = 1000
local missing = {}
for _, holder in ipairs(args.holders) do missing[holder] = true end
local function found(holder) missing[holder] = nil end

for _, lease in ipairs(all_leases()) do search_packed(redis.call('HVALS', lease), found) end
search_packed(redis.call('LRANGE', KEY.parked, 0, -1), found)
for _, key in ipairs(args.keys) do
  local first = 0
  while next(missing) and search_key(key, first, first + STEP - 1, found) == STEP do first = first + STEP end
end

local holders = {}
for holder in pairs(missing) do holders[#holders + 1] = holder end
return holders
