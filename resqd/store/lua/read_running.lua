-- Reads jobs that a worker is running, up to about a megabyte of them. Changes nothing.
-- args: worker, cursors (each a lane, a claim's number and a position in its batch)
-- Returns {queue, abridged payload} for each that it got to, or {} if that lane has moved on.
-- uses: names, lease, abridge

local lease, found, bytes = open_lease(args.worker), {}, 0
for i, cursor in ipairs(lease and args.cursors or {}) do
  local batch = batch_in(lease, cursor.lane)
  found[i] = {}
  if batch and batch.number == cursor.number and cursor.position < batch.size then
    found[i] = { base_name(batch.source), abridge(job_at(batch, cursor.position + 1).payload) }
    bytes = bytes + #found[i][2]
    if bytes > 2 ^ 20 then break end
  end
end
return found
