-- Returns those of the keys that exist. Changes nothing.
-- args: keys

local STEP, keys, found = 32, args.keys, {}
for first = 1, #keys, STEP do
  local last = math.min(first + STEP - 1, #keys)
  for i = first, redis.call('EXISTS', unpack(keys, first, last)) > 0 and last or 0 do
    if redis.call('EXISTS', keys[i]) == 1 then found[#found + 1] = keys[i] end
  end
end
return found
