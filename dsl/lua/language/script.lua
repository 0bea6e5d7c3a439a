-- Gives scripts their globals and runs them. The library calls the functions that this module returns.

local native = require("wavesmith.native")

-- Our modules get a copy of the globals, so that nothing a script assigns can break them.
local globals = {}
for name, value in pairs(_G) do globals[name] = value end
_ENV = globals
for name, text in pairs(native.sources) do
  package.preload[name] = function() return assert(load(text, "=" .. name, "t", _ENV))() end
end

local environment = require("wavesmith.environment")
local equations = require("wavesmith.equations")
local errors = require("wavesmith.errors")
local options = require("wavesmith.options")
local order = require("wavesmith.order")
local simulation = require("wavesmith.simulation")
local values = require("wavesmith.values")

local stock = {}
for _, module in ipairs(order.keys(native.sources)) do
  local name = module:match("^wavesmith%.physics%.(.*)")
  stock[#stock + 1] = name ~= "parts" and name ~= "attenuation" and name or nil
end

local public = {}

--- The stock equations, with the materials of each.
---@type wavesmith.Physics
public.physics = setmetatable({}, {
  __index = function(_, name)
    local advice, nearest = native.suggest(name, stock)
    if nearest ~= name then errors.raise("there is no physics.%s; %s", name, advice) end
    local physics = require("wavesmith.physics." .. name)
    return type(physics) == "function" and native.expose(physics, "physics." .. name) or physics
  end,
})

for _, module in ipairs { "equations", "expression", "helpers", "operators", "options", "simulation" } do
  for name, value in pairs(require("wavesmith." .. module).public) do
    public[name] = type(value) == "function" and native.expose(value, name) or value
  end
end

for _, name in ipairs { "ricker", "gaussian", "gaussian_derivative", "sampled", "filtered" } do
  values.misused[public[name]] = ("the function %s, which needs its arguments"):format(name)
end

-- The stock physics is written in the same language.
for name, value in pairs(public) do _ENV[name] = value end
public.pairs, public.next = order.pairs, order.next

--- The local variables of the function that read an unknown global, and the globals.
---@return string[]
local function names_in_scope()
  local names, level = order.keys(_G), 3
  for k = 1, 255 do table.insert(names, 1, (debug.getlocal(level, k)) or "") end
  for k = 1, 255 do table.insert(names, 1, (debug.getupvalue(debug.getinfo(level, "f").func, k)) or "") end
  return names
end

setmetatable(_G, {
  __index = function(_, name)
    local advice, nearest = native.suggest(name, names_in_scope())
    errors.raise("'%s' is not defined; %s", name,
      nearest and advice or "define it first, or put it in quotes if it is a name")
  end,
})

local script = { explain = errors.explain }

---@param name string
---@param text? string nil takes the option back
function script.set_option(name, text) options.given[name] = text end

---@type integer?
local refinement

--- Makes the grid of the simulations that are loaded from now on that many times finer.
---@param times string
function script.set_refinement(times) refinement = times ~= "1" and tonumber(times) or nil end

--- Whether one of a simulation's functions asks for the option. A misfit or a loss cannot be called before a run.
---@param own table the simulation's contents
---@param name string
local function asks_later(own, name)
  if own.keys.loss or own.keys.misfit and type(own.keys.misfit.value) == "function" then
    for _, text in pairs(errors.scripts) do
      if text and text:find("option%s*%(?%s*[\"']" .. name:gsub("%p", "%%%0") .. "[\"']") then return true end
    end
  end
  native.call_functions(own.problem)
  return options.asked[name] ~= nil
end

---@param name string
---@param text? string nil reads the file `name`
---@return userdata? problem
function script.load(name, text)
  options.asked, simulation.script, simulation.made, simulation.ran, script.loaded = {}, name, nil, nil, nil
  environment.reset(name)
  local chunk, whole_file = environment.compile(name, text), { file = name, line = 0 }
  if not errors.scripts[name]:find("%S") then errors.raise_at(whole_file, "the script is empty") end
  for key, value in pairs(public) do rawset(_G, key, value) end
  math.randomseed(0) -- the same script gives the same run

  local result, more = errors.within(whole_file, chunk)
  local own = simulation.contents[result]
  local function is_asked_later(option) return own and asks_later(own, option) end
  local overrides = own and not simulation.ran and options.take_overrides(name, is_asked_later) or {}
  options.refuse_unasked(name, is_asked_later)
  if result ~= nil and not own then
    errors.raise_at(whole_file, "the script returns %s; end it with return simulation { ... }", values.show(result))
  elseif simulation.contents[more] then
    errors.raise_at(whole_file, "the script returns several simulations; return one, or call sim:run on each")
  elseif result == nil and simulation.made and not simulation.ran then
    errors.raise_at(simulation.made, "this simulation is neither returned nor run; put return before it")
  end
  overrides.refinement = refinement
  if own and order.keys(overrides)[1] then own = simulation.override(own, overrides) end
  script.loaded = own
  return own and own.problem
end

---@param problem userdata
---@param dimensions integer
---@param given string|table the name, or a table of `name` and the options
function script.write_physics(problem, dimensions, given)
  local name = type(given) == "table" and given.name or given
  local physics = public.physics[name]
  if type(given) == "table" then given.name = nil end
  if type(physics) == "function" or type(given) == "table" and next(given) then
    physics = physics(type(given) == "table" and given or {})
  end
  script.loaded = equations.write(problem, dimensions, physics)
end

---@param list lightuserdata
---@param text string
function script.evaluate_keys(list, text)
  local chunk = environment.compile("(keys)", "return " .. text)
  values.give(list, (errors.within({ file = "(keys)", line = 0 }, chunk)))
  script.keys = values.given -- which keeps its functions and arrays alive
end

---@param list lightuserdata
function script.describe(list) values.give(list, simulation.script, options.record(), order.keys(values.files)) end

--- Calls a script's function for the builder, and adds what it returns to `results`.
---@param results lightuserdata
---@param file? string
---@param line integer
---@param f function
function script.call(results, file, line, f, ...)
  values.give(results, errors.within(file and { file = file, line = line }, f, ...))
end

return script
