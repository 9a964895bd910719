-- Takes entries out of a list or sorted set, and sends each to a queue, to the failed list or nowhere.
-- Entries are known by their bytes, so one that has gone, or has left that part of a list, is left alone.
-- ARGV: the key, its type, its second if it holds delayed entries, the first and last index to look at,
--       then for each: the entry, the stored queue name ('' for the failed list), score, payload ('' to drop it)
-- Returns the numbers of those it took, counted from 0.
-- uses: write, unique

local key, kind, second, first, last = unpack(ARGV, 1, 5)
local GAP, taken = 'resqd:taken', {}
carry_on_when_full()

local function send_on(at)
  local entry, queue, score, payload = unpack(ARGV, at, at + 3)
  taken[#taken + 1] = (at - 6) / 4
  if second ~= '' then redis.pcall('SREM', KEY.delayed_index .. entry, 'delayed:' .. second) end
  if queue ~= '' then return push(queue, score, payload) end
  unlock(entry)
  if payload ~= '' then
    keep('RPUSH', KEY.failed, payload)
    redis.pcall('INCR', KEY.failed_count)
  end
end

if kind == 'zset' then
  for at = 6, #ARGV, 4 do
    if redis.call('ZREM', key, ARGV[at]) == 1 then send_on(at) end
  end
  return taken
end

local wanted = {} -- Equal entries each have their own arguments, or a sorted set would merge them.
for at = #ARGV - 3, 6, -4 do
  wanted[ARGV[at]] = wanted[ARGV[at]] or {}
  table.insert(wanted[ARGV[at]], at)
end
-- A list cannot remove by index. So leave gaps and close them in one pass, all from the nearer end.
local size = redis.call('LLEN', key)
local is_rear = 2 * first > size
for i, entry in ipairs(redis.call('LRANGE', key, first, last)) do
  local at = wanted[entry] and table.remove(wanted[entry])
  if at then
    redis.call('LSET', key, first + i - 1 - (is_rear and size or 0), GAP)
    send_on(at)
  end
end
if taken[1] then redis.call('LREM', key, is_rear and -#taken or #taken, GAP) end
if second ~= '' and redis.call('EXISTS', key) == 0 then redis.call('ZREM', KEY.delayed_seconds, second) end
return taken
