-- The arrays, functions and equations that the calling program has put in wavesmith_given.

local equations = require("wavesmith.equations")
local expression = require("wavesmith.expression")
local native = require("wavesmith.native")

local Given = { noun = "a value of the calling program" }

function Given:as_value() return "same", self.value end

---@param key string
---@return any
return function(key)
  local value, is_equations = native.find_given(key)
  if not is_equations then return setmetatable({ value = value }, Given) end
  return equations.public.equations(function() native.write_given(expression.system.problem, key) end)
end
