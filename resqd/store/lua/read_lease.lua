-- Changes nothing.
-- args: worker
-- Returns {number, {{lane, number, queue, settled, payloads}, ...}, whether that is all of its batches},
-- or nothing if the lease is gone. Of a very large lease it returns only some.
-- uses: names, lease

local MOST_BYTES = 2 ^ 22
local lease, batches, is_whole = open_lease(args.worker), {}, true
if not lease then return false end

local function some_batches()
  local found, bytes = {}, 0
  for _, lane in ipairs(redis.call('HKEYS', lease.key)) do
    if tonumber(lane) then
      is_whole = bytes < MOST_BYTES
      if not is_whole then break end
      found[#found + 1] = batch_in(lease, lane)
      bytes = bytes + #found[#found].packed
    end
  end
  return found
end

for i, batch in ipairs(lease.batches or some_batches()) do
  batches[i] = { batch.lane, batch.number, base_name(batch.source), batch.settled, kept_payloads(batch) }
end
return { lease.number, batches, is_whole and 1 or 0 }
