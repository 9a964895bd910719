-- Changes nothing.
-- args: workers
-- Returns {Resque's record of its job, its heartbeat, its daemon, resqd's summary of its job} of each.

local function get(...)
  local reply = redis.pcall(...)
  return type(reply) == 'string' and reply or ''
end

local found = {}
for i, worker in ipairs(args.workers) do
  local lease = KEY.lease .. worker -- In format 1, its `daemon` and `running` say the same.
  found[i] = {
    get('GET', KEY.worker .. worker), get('HGET', KEY.heartbeats, worker),
    get('HGET', lease, 'owner') .. get('HGET', lease, 'daemon'),
    get('GET', KEY.shown .. worker) .. get('HGET', lease, 'running'),
  }
end
return found
