-- Prints the annotations for editors: types.lua, and then each global with its comment in the language's source.

---@param path string from this folder
---@return string
local function read(path)
  local stream <close> = assert(io.open(here(path)))
  return stream:read("a")
end

io.write(read("types.lua"))
for _, module in ipairs { "equations", "expression", "helpers", "operators", "options", "simulation", "script" } do
  for comment, code in read("../lua/language/" .. module .. ".lua"):gmatch("\n\n(%-%-%-.-\n)([^-][^\n]*)") do
    local heading = code:match("^function public%.([%w_]+%b())")
    if heading then io.write("\n", comment, "function ", heading, " end\n") end
    -- A comment above a loop is that of each global which the loop defines.
    local names = code:match("^for _, name in ipairs (%b{})") or code:match("^public%.([%w_]+) =")
    for name in (names or ""):gmatch("[%w_]+") do io.write("\n", comment, name, " = nil\n") end
  end
end
