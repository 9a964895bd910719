-- Whether Redis refuses new jobs for lack of memory. It can tell only before the script's first write.
local function is_full()
  local reply = redis.pcall('SETRANGE', KEY.nothing, 0, '') -- Needs memory in principle, and changes nothing.
  return type(reply) == 'table' and string.find(reply.err, 'OOM') ~= nil
end
