-- Moves entries that peek_delayed returned, stopping at the first that another host has moved already.
-- args: moves (see lib/move.lua), seconds (of each)
-- uses: delayed, move

if has_other_scheduler() then return end
for i, move in ipairs(args.moves) do
  local second = args.seconds[i]
  if redis.call('LINDEX', KEY.delayed .. second, 0) ~= move.entry then return end
  redis.call('LPOP', KEY.delayed .. second)
  carry_out(move, second)
  if args.seconds[i + 1] ~= second then forget_if_empty(second) end
end
