-- Formats a time in UTC. The pattern takes year, month, day, hour, minute and second.

local function date(pattern, time)
  local floor = math.floor
  time = floor(time)
  -- Count from 1 March 2000, so that leap days end their year, their century and their 400-year era.
  local days, clock = floor(time / 86400) - 11017, time % 86400
  local era, day = floor(days / 146097), days % 146097
  local century = math.min(floor(day / 36524), 3)
  day = day - century * 36524
  local olympiad = floor(day / 1461)
  local year = math.min(floor(day % 1461 / 365), 3)
  day = day % 1461 - year * 365
  local month = floor((5 * day + 2) / 153)
  day = day - floor((153 * month + 2) / 5) + 1
  year = 2000 + era * 400 + century * 100 + olympiad * 4 + year + floor(month / 10)
  return string.format(pattern, year, (month + 2) % 12 + 1, day, floor(clock / 3600), floor(clock / 60) % 60, clock % 60)
end

local function heartbeat_date(time)
  return date('%04d-%02d-%02dT%02d:%02d:%02d+00:00', time)
end

local function started_date(time)
  return date('%04d-%02d-%02d %02d:%02d:%02d +0000', time)
end
