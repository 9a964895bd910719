-- Reads a part of the waiting set. Changes nothing.
-- args: first, last
-- Returns {member, due time, stored queue name, the length of what comes before its payload} of each.
-- uses: waiting

local found, reply = {}, redis.call('ZRANGE', KEY.waiting, args.first, args.last, 'WITHSCORES')
for i = 1, #reply, 2 do
  local header, length = read_header(reply[i])
  found[#found + 1] = { reply[i], reply[i + 1], header[2], length }
end
return found
