-- Moves entries that peek_delayed returned, stopping at the first that another host has moved already.
-- ARGV: for each: its second, the entry, the stored queue name ('' for the failed list), score, payload
-- uses: write, delayed

if has_other_scheduler() then return end
for i = 1, #ARGV, 5 do
  local second, entry, queue, score, payload = unpack(ARGV, i, i + 4)
  if redis.call('LINDEX', KEY.delayed .. second, 0) ~= entry then return end
  redis.call('LPOP', KEY.delayed .. second)
  redis.pcall('SREM', KEY.delayed_index .. entry, 'delayed:' .. second)
  if queue == '' then
    keep('RPUSH', KEY.failed, payload)
    redis.pcall('INCR', KEY.failed_count)
  else
    push(queue, score, payload)
  end
  if ARGV[i + 5] ~= second and redis.call('EXISTS', KEY.delayed .. second) == 0 then
    redis.call('ZREM', KEY.delayed_seconds, second)
  end
end
