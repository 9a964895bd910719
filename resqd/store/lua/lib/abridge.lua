-- The supervisor reads only the ends of a large payload (see wire/outline.py), so it gets only those.
local HEAD, TAIL, GAP = 4096, 2 ^ 19 + 8192, '\0resqd gap\0'

local function abridge(payload)
  if #payload <= HEAD + TAIL + #GAP then return payload end
  return string.sub(payload, 1, HEAD) .. GAP .. string.sub(payload, -TAIL)
end

-- Puts the middle of `whole` back into its abridged form, whose ends may have been changed.
local function restore(changed, whole)
  if #whole <= HEAD + TAIL + #GAP then return changed end
  local first, last = string.find(changed, GAP, 1, true)
  return string.sub(changed, 1, first - 1) .. string.sub(whole, HEAD + 1, -TAIL - 1) .. string.sub(changed, last + 1)
end
