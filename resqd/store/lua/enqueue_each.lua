-- Adds jobs that are unique, or that wait for their time with metadata. Returns how many were added.
-- args: request (see lib/enqueue.lua)
-- uses: enqueue

redis.call('SETRANGE', KEY.nothing, 0, '') -- A full Redis refuses this, before any job is added.
return enqueue_each(args.request)
