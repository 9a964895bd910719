-- Lists the lock holders in one part of a key, or without a key in a queue's leases. Changes nothing.
-- args: queue, or key, first, last
-- Returns {holders, how many entries it read, their bytes}.
-- uses: search

local found = {}
local function add(holder) found[#found + 1] = holder end

if args.key then return { found, search_key(args.key, args.first, args.last, add) } end
search_leases(args.queue, add)
return { found, 0, 0 }
