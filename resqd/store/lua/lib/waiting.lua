-- The waiting set holds jobs by the time at which they are due. A member is one line of JSON,
-- [token, stored queue name, score or ""], and then the payload. The token keeps equal jobs apart.
-- If the job waits for a delay and not for a set time, the token ends in "+" and that delay.
-- If it is to return to the head of its queue, the token starts with "<".
-- uses: clock, write

local function add_waiting(job, token, due, delay)
  local header = cjson.encode({ delay and token .. '+' .. seconds(delay) or token, job.stored_name, job.score or '' })
  keep('ZADD', KEY.waiting, seconds(due), header .. '\n' .. job.payload)
  if delay then redis.call('ZADD', KEY.latest_delay, 'GT', seconds(due - delay), 'began') end
end

local function read_header(member)
  local line_end = string.find(member, '\n', 1, true)
  return cjson.decode(string.sub(member, 1, line_end - 1)), line_end
end

local function waiting_job(member)
  local header, line_end = read_header(member)
  return {
    stored_name = header[2], score = header[3] ~= '' and header[3], payload = string.sub(member, line_end + 1),
    is_first = string.sub(header[1], 1, 1) == '<',
  }
end

local function waiting_delay(member)
  return tonumber(string.match(read_header(member)[1], '%+(.+)') or '')
end
