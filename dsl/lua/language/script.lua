-- Gives scripts their globals and runs them. The library calls the functions that this module returns.

local check = require("wavesmith.check")
local environment = require("wavesmith.environment")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local options = require("wavesmith.options")
local simulation = require("wavesmith.simulation")

local PUBLIC_MODULES = { "equations", "expression", "files", "options", "scheme", "simulation", "survey", "wavelets" }
local STOCK = { "acoustic", "elastic", "scalar", "tti", "viscoacoustic", "viscoelastic", "vti" }

local language = {
  physics = setmetatable({}, {
    __index = function(_, name)
      if not check.find(STOCK, name) then
        errors.raise("there is no physics.%s; %s", name, check.suggest(name, STOCK))
      end
      return (require("wavesmith.physics." .. name))
    end,
  }),
}

for _, module in ipairs(PUBLIC_MODULES) do
  for name, value in pairs(require("wavesmith." .. module).public) do
    language[name] = type(value) == "function" and native.keep_caller(value) or value
  end
end

-- The stock physics is written in the same language.
for name, value in pairs(language) do _ENV[name] = value end

--- The local variables of the function that read an unknown global, and the globals.
---@return string[]
local function names_in_scope()
  local names, level = check.sorted_keys(_G), 3
  for k = 1, 255 do table.insert(names, 1, (debug.getlocal(level, k)) or "") end
  for k = 1, 255 do table.insert(names, 1, (debug.getupvalue(debug.getinfo(level, "f").func, k)) or "") end
  return names
end

setmetatable(_G, {
  __index = function(_, name)
    local nearest = type(name) == "string" and native.nearest(name, names_in_scope())
    errors.raise("'%s' is not defined; %s", name, nearest and ("did you mean '%s'?"):format(nearest)
      or "define it first, or put it in quotes if it is a name")
  end,
})

local script = { explain = errors.explain, describe = simulation.describe }

---@param name string
---@param text? string nil takes the option back
function script.set_option(name, text) options.given[name] = text end

---@param name string
---@param text? string nil reads the file `name`
---@return Simulation?
function script.load(name, text)
  options.asked, simulation.script = {}, name
  environment.reset(name)
  local chunk, whole_file = environment.compile(name, text), { file = name, line = 0 }
  if not errors.scripts[name]:find("%S") then errors.raise_at(whole_file, "the script is empty") end
  for key, value in pairs(language) do rawset(_G, key, value) end
  math.randomseed(0) -- the same script gives the same run

  simulation.made, simulation.ran = false, false
  local result = errors.within(whole_file, chunk)
  options.refuse_unasked(name, false)
  if result ~= nil and not simulation.is(result) then
    errors.raise_at(whole_file, "the script returns %s; end it with return simulation { ... }", check.show(result))
  elseif result == nil and simulation.made and not simulation.ran then
    errors.raise_at(simulation.made, "this simulation is neither returned nor run; put return before it")
  end
  return result
end

return script
