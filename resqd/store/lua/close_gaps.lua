-- args: count, near (the index of one of them)
-- Returns how many it closed.
-- uses: write, gaps

carry_on_when_full()
return close_gaps(2 * args.near > redis.call('LLEN', KEY.failed) and -args.count or args.count)
