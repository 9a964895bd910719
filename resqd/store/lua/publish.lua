-- Shows the job that a worker is running, until its batch ends. Does nothing if the lease has moved on.
-- ARGV: worker, batch, Resque's record of the job, resqd's summary of it
-- uses: write

local worker, batch, record, summary = unpack(ARGV)
if redis.call('HGET', KEY.lease .. worker, 'batch') ~= batch then return end

carry_on_when_full()
redis.call('HSET', KEY.lease .. worker, 'running', summary)
redis.call('SET', KEY.worker .. worker, record)
