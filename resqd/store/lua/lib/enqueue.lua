-- Adds jobs one by one, and parks any that a key of the wrong type refuses. A delayed one waits in
-- resqd's own set, since other schedulers would strip its metadata. A unique one needs its lock.
-- `request` is an Enqueue of store/queues.py. Returns how many jobs were added.
-- uses: clock, write, unique, waiting

local function enqueue_each(request)
  local time, added = now(), 0
  local due = math.max(time, request.at or time + request.delay)
  for i, payload in ipairs(request.payloads) do
    local job = { payload = payload, stored_name = request.to.stored_name, score = request.to.score }
    if not request.unique_for or acquire(job, time, due - time + request.unique_for) then
      added = added + 1
      if due > time then
        add_waiting(job, string.format('%s%04x', request.token, i), due, not request.at and request.delay)
      else
        push(job)
      end
    end
  end
  return added
end
