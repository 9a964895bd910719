-- The one place where a job's run, or its life, ends. The caller has taken the job from where it was.
-- An outcome is a table of:
--   kind    done      it succeeded
--           fail      `data` is its record for the failed list
--           retry     `data` is the payload that runs after `delay` seconds
--           snooze    likewise, for a run that does not count
--           postpone  likewise, for a job that has not started and so returns to the head of its queue
--           remove    an operator deleted it
--   data, delay
-- uses: clock, write, unique, waiting

local DONE = { kind = 'done' }

-- `run` names the run that has ended, which keeps equal jobs apart while they wait.
local function finish(job, outcome, run)
  if outcome.kind == 'retry' or outcome.kind == 'snooze' or outcome.kind == 'postpone' then
    local again = { stored_name = job.stored_name, score = job.score, payload = outcome.data }
    local token = (outcome.kind == 'postpone' and '<' or '') .. string.sub(redis.sha1hex(run), 1, 16)
    return add_waiting(again, token, now() + outcome.delay, outcome.delay)
  end
  if outcome.kind == 'fail' then
    keep('RPUSH', KEY.failed, outcome.data)
    redis.pcall('INCR', KEY.failed_count)
  end
  local holder = holder_of(job.payload)
  if holder then release(holder) end
end
