-- uses: expiry

-- While this key lives, workers release a plugin's lock for every job, not just for samples.
local function note_plugin_locks()
  redis.call('SET', KEY.plugin_locks, 1)
  expire_after(KEY.plugin_locks, 24 * 3600)
end

-- Returns whether any of them existed.
local function release_plugin_locks(names)
  local released = 0
  for _, name in ipairs(names) do released = released + redis.call('DEL', KEY.namespace .. name) end
  if released > 0 then note_plugin_locks() end
  return released > 0
end
