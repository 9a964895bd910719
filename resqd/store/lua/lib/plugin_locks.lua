-- While this key lives, workers release a plugin's lock for every job, not just for samples.
local function note_plugin_locks()
  redis.call('SET', KEY.plugin_locks, 1, 'EX', 24 * 3600)
end
