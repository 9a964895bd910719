-- Lists the lock holders in one lease, or in one part of a list or sorted set. Changes nothing.
-- args: lease, or key, first, last
-- Returns {holders, how many entries it read, their bytes}.
-- uses: search

local found = {}
local function add(holder) found[#found + 1] = holder end

if args.key then return { found, search_key(args.key, args.first, args.last, add) } end
search_packed(redis.call('HVALS', args.lease), add)
return { found, 0, 0 }
