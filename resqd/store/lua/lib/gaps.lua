-- A list cannot remove by index, so entries are overwritten with gaps, which one pass then closes.
-- That pass is slow in the middle of a long list. So in the failed list gaps may stay open for a few
-- steps, during which other programs see them as records. If nobody closes them, the heartbeat does.
-- uses: clock

local GAP = '{"failed_at":"1970/01/01 00:00:00 UTC","payload":{"class":"resqd.Gap","args":[]},"exception":"",'
  .. '"error":"resqd is removing this record","backtrace":[],"worker":"resqd:0:none","queue":""}'

local function note_open_gaps(count)
  redis.call('HINCRBY', KEY.gaps, 'open', count)
  redis.call('HSET', KEY.gaps, 'at', seconds(now()))
end

-- Closes the first `count` gaps in the failed list, or with a negative count the last.
local function close_gaps(count)
  local closed = redis.call('LREM', KEY.failed, count, GAP)
  if redis.call('HINCRBY', KEY.gaps, 'open', -closed) <= 0 or closed < math.abs(count) then redis.call('DEL', KEY.gaps) end
  return closed
end

local function close_abandoned_gaps(time)
  local at = redis.call('HGET', KEY.gaps, 'at')
  if at and math.abs(time - at) > 2 then
    redis.pcall('LREM', KEY.failed, 0, GAP)
    redis.call('DEL', KEY.gaps)
  end
end
