-- Moves entries that peek_delayed returned, stopping at the first that another host has moved already.
-- args: moves (see lib/move.lua; abridged unless they fail), seconds (of each)
-- uses: delayed, abridge, move

if has_other_scheduler() then return end
for i, move in ipairs(args.moves) do
  local second = args.seconds[i]
  local entry = redis.call('LINDEX', KEY.delayed .. second, 0)
  if not entry or (move.job and abridge(entry) or entry) ~= move.entry then return end
  if move.job then move.entry, move.job.payload = entry, restore(move.job.payload, entry) end
  redis.call('LPOP', KEY.delayed .. second)
  carry_out(move, second)
  if args.seconds[i + 1] ~= second then forget_if_empty(second) end
end
