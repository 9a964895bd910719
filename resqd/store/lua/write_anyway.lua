-- Makes one small write that must work even while Redis is full, such as a pause.
-- args: command (a list, whose second item is the key), lifetime (if the key expires)
-- Returns the command's reply.
-- uses: write, expiry

carry_on_when_full()
if args.lifetime then expire_after(args.command[2], args.lifetime) end
return redis.call(unpack(args.command))
