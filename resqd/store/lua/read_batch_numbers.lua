-- Changes nothing.
-- args: daemon
-- Returns {worker, the number of its last claim, ...} for each of the daemon's leases.

local found = {}
for _, worker in ipairs(redis.call('SMEMBERS', KEY.leases .. args.daemon)) do
  local batch = redis.call('HGET', KEY.lease .. worker, 'batch')
  if batch then found[#found + 1], found[#found + 2] = worker, batch end
end
return found
