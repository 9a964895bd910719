-- Takes entries out of a list or sorted set, and carries out a move for each.
-- Entries are known by their bytes, so one that has gone, or has left that part of a list, is left alone.
-- args: key, kind (its type), second (if it holds delayed entries), first, last (the indexes to look at),
--       moves (see lib/move.lua), leaves_gaps (for the caller to close; see lib/gaps.lua)
-- Returns the numbers of the moves that it made, counted from 0.
-- uses: write, gaps, move

local key, first, moves, taken = args.key, args.first, args.moves, {}
carry_on_when_full()

local function make(number)
  taken[#taken + 1] = number - 1
  carry_out(moves[number], args.second)
end

if args.kind == 'zset' then
  for number, move in ipairs(moves) do
    if redis.call('ZREM', key, move.entry) == 1 then make(number) end
  end
  return taken
end

local wanted = {} -- Equal entries each have a move of their own, or a sorted set would merge them.
for number = #moves, 1, -1 do
  local entry = moves[number].entry
  wanted[entry] = wanted[entry] or {}
  table.insert(wanted[entry], number)
end

-- Redis walks to an index, and looks for gaps, from the end that it is given. So give it the nearer.
local size = redis.call('LLEN', key)
local is_rear = 2 * first > size
for i, entry in ipairs(redis.call('LRANGE', key, first, args.last)) do
  local number = wanted[entry] and table.remove(wanted[entry])
  if number then
    redis.call('LSET', key, first + i - 1 - (is_rear and size or 0), GAP)
    make(number)
  end
end
if taken[1] and args.leaves_gaps then
  note_open_gaps(#taken)
elseif taken[1] then
  redis.call('LREM', key, is_rear and -#taken or #taken, GAP)
end
if args.second then forget_if_empty(args.second) end
return taken
