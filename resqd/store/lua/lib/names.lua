-- A queue's name without the priority suffix.
local function base_name(name)
  return #name > #SUFFIX and string.sub(name, -#SUFFIX) == SUFFIX and string.sub(name, 1, -#SUFFIX - 1) or name
end
