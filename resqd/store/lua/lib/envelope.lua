-- A member of the waiting set is one line of JSON, [token, stored queue name, score], then the payload.
-- The token keeps equal jobs apart.

local function envelope(token, queue, score, payload)
  return cjson.encode({ token, queue, score }) .. '\n' .. payload
end

local function open_envelope(member)
  local line_end = string.find(member, '\n', 1, true)
  local header = cjson.decode(string.sub(member, 1, line_end - 1))
  return header[2], header[3], string.sub(member, line_end + 1)
end
