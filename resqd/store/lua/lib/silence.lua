-- uses: clock

-- Whether a daemon has been silent for that many seconds. Without `silence` it is known to be dead.
local function is_silent(daemon, silence)
  return not silence or now() - (redis.call('HGET', KEY.daemon .. daemon, 'beat') or 0) > silence
end
