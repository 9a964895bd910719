-- Changes nothing.
-- args: workers
-- Returns {Resque's record of its job, its heartbeat, its daemon, resqd's summary of its job} of each.

local function get(...)
  local reply = redis.pcall(...)
  return type(reply) == 'string' and reply or ''
end

local found = {}
for i, worker in ipairs(args.workers) do
  found[i] = {
    get('GET', KEY.worker .. worker), get('HGET', KEY.heartbeats, worker),
    get('HGET', KEY.lease .. worker, 'daemon'), get('HGET', KEY.lease .. worker, 'running'),
  }
end
return found
