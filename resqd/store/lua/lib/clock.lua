-- Redis's clock is the only one that all hosts share.

local function now()
  local time = redis.call('TIME')
  return time[1] + time[2] / 1e6
end

-- Lua would print a time with too few digits.
local function seconds(time)
  return string.format('%.6f', time)
end
