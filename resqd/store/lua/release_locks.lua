-- Releases the uniqueness locks of jobs that are gone.
-- args: holders, only_expired
-- Returns how many it released.
-- uses: clock, write, unique

carry_on_when_full()
local time, released = now(), 0
for _, holder in ipairs(args.holders) do
  local key, token = lock_of(holder)
  local is_held = redis.call('GET', key) == token
  if not (is_held and args.only_expired and (details_of(holder) or 0) > time) then
    release(holder)
    released = released + (is_held and 1 or 0)
  end
end
return released
