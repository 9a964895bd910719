-- Moves entries that peek_delayed returned, stopping at the first that another host has moved already.
-- args: moves (see lib/move.lua), each abridged, with its `second`. One that fails has the `digest` of the
--       whole entry that its record holds.
-- uses: delayed, abridge, move

if has_other_scheduler() then return end
for i, move in ipairs(args.moves) do
  local second, following = move.second, args.moves[i + 1]
  local entry = redis.call('LINDEX', KEY.delayed .. second, 0)
  if not entry or abridge(entry) ~= move.entry or (move.digest and move.digest ~= redis.sha1hex(entry)) then return end
  move.entry = entry
  if move.job then move.job.payload = restore(move.job.payload, entry) end
  redis.call('LPOP', KEY.delayed .. second)
  carry_out(move, second)
  if not following or following.second ~= second then forget_if_empty(second) end
end
