-- uses: clock

-- Whether a daemon has been silent for that long. An empty `silence` means that it is known to be dead.
local function is_silent(daemon, silence)
  return silence == '' or now() - (redis.call('HGET', KEY.daemon .. daemon, 'beat') or 0) > tonumber(silence)
end
