-- Shows jobs that a worker is running, each until its batch ends; see lib/shown.lua.
-- args: worker, jobs (each with its lane, number, the lane's id, Resque's record and resqd's summary)
-- uses: clock, date, write, lease

local lease = open_lease(args.worker)
carry_on_when_full()
local started = started_date(now())
for _, job in ipairs(lease and args.jobs or {}) do
  local batch = batch_in(lease, job.lane)
  if batch and batch.number == job.number then
    redis.call('HSET', KEY.shown_lanes .. args.worker, job.lane, job.id)
    redis.call('MSET', KEY.worker .. job.id, job.record, KEY.shown .. job.id, job.summary)
    redis.call('SET', KEY.worker .. job.id .. KEY.worker_started_end, started, 'NX')
    redis.pcall('SADD', KEY.workers, job.id)
  end
end
