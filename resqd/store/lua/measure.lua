-- Changes nothing.
-- args: keys
-- Returns {type, size} of each. What is neither a list nor a sorted set has the size 0.

local COUNT, found = { list = 'LLEN', zset = 'ZCARD' }, {}
for i, key in ipairs(args.keys) do
  local kind = redis.call('TYPE', key).ok
  found[i] = { kind, COUNT[kind] and redis.call(COUNT[kind], key) or 0 }
end
return found
