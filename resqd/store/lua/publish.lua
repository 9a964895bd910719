-- Shows the job that a worker is running, until its batch ends. Does nothing if the lease has moved on.
-- args: worker, batch, record (Resque's, of the job), summary (resqd's)
-- uses: write

local key = KEY.lease .. args.worker
if tonumber(redis.call('HGET', key, 'batch') or -1) ~= args.batch then return end
carry_on_when_full()
redis.call('HSET', key, 'running', args.summary)
redis.call('SET', KEY.worker .. args.worker, args.record)
