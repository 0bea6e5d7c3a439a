-- The simulation: a script's keys, the problem that the builder makes of them, and the methods that run it.

local check = require("wavesmith.check")
local equations = require("wavesmith.equations")
local errors = require("wavesmith.errors")
local key_lines = require("wavesmith.key_lines")
local native = require("wavesmith.native")
local options = require("wavesmith.options")
local order = require("wavesmith.order")
local values = require("wavesmith.values")

---@class Simulation: wavesmith.Simulation
local Simulation = { noun = "a simulation" }

--- Each has a tree of its own, so that a copy of the simulation shares the keys that it does not replace.
---@class Key
---@field value any
---@field tree Tree
---@field place? Place

--- Kept apart from the simulations, so that a script cannot change them.
---@type table<Simulation, { keys: table<string, Key>, problem: userdata, system: System, place: Place? }>
local contents = setmetatable({}, { __mode = "k" })

local public = {}
local simulation = { public = public, contents = contents }

--- The name of the script being run.
---@type string
simulation.script = ""

--- Where that script last made a simulation, and the last one that it ran, whose plan the library keeps.
---@type Place?, Simulation|true|nil
simulation.made, simulation.ran = nil, nil

---@param changes any
---@param base table<string, Key> what they leave out comes from here
---@param overrides? Overrides
---@return Simulation
local function create(changes, base, overrides)
  overrides = overrides or {}
  local place, keys, trees = overrides.place or errors.here(), {}, {}
  if not values.is_plain(changes) then check.argument(changes, "the simulation"):expected("a table of keys") end
  local entry = place and key_lines.argument(place)
  changes = values.flatten(changes)
  for name, key in pairs(base) do keys[name] = key end
  for name, value in order.pairs(changes) do
    local own = entry and key_lines.member(place.file, entry, name)
    keys[name] = (value ~= false or not native.simulation_keys[name]) and {
      value = value, tree = values.tree({ [name] = value }, place, entry),
      place = own and { file = place.file, line = own.line } or place,
    } or nil
  end
  for _, key in order.pairs(keys) do trees[#trees + 1] = key.tree end
  local problem, dimensions = native.new_problem(trees, place and place.file, place and place.line)
  local given = keys.equations or { place = place }
  local system = errors.within(given.place, equations.write, problem, dimensions, given.value)
  native.build(problem, overrides.order, overrides.refinement, overrides.dt, overrides.spacing)

  local created = setmetatable({}, Simulation)
  contents[created], simulation.made = { keys = keys, problem = problem, system = system, place = place }, place
  return created
end

--- The contents of a copy with another order, step or spacing.
---@param own table a simulation's contents
---@param overrides Overrides
function simulation.override(own, overrides)
  overrides.place = own.place
  return contents[create({}, own.keys, overrides)]
end

--- A script returns one of these.
---@param keys wavesmith.Keys
---@return wavesmith.Simulation
function public.simulation(keys) return create(keys, {}) end

---@param self any
---@param method string
local function contents_of(self, method)
  return contents[self] or errors.raise("call it with a colon: sim:%s { ... }", method)
end

local methods = {}

---@param changes wavesmith.Changes
---@return Simulation
function methods:with(changes) return create(changes, contents_of(self, "with").keys) end

local Results = { noun = "the results of a run", is_data = true }

function Results:__index(name)
  errors.raise("the run has no result '%s'; %s", name, (native.suggest(name, order.keys(self))))
end

--- True unless the name looks like a misspelt option and is nowhere in the script's text.
---@param name string
---@param is_misspelt boolean
local function may_be_asked_later(name, is_misspelt)
  return not is_misspelt or errors.scripts[simulation.script]:find(name, 1, true)
end

for _, operation in ipairs { "run", "gradient", "born", "hessian", "migrate", "invert" } do
  methods[operation] = function(self, keys)
    local problem, call = contents_of(self, operation).problem, values.options(keys, operation, {})
    options.refuse_unasked(simulation.script, may_be_asked_later)
    simulation.ran = simulation.ran or true
    local results = native.run(problem, operation, call)
    simulation.ran = self
    return setmetatable(results, Results)
  end
end

for name, method in pairs(methods) do methods[name] = native.expose(method, ("sim:%s, with sim,"):format(name)) end

function Simulation:__index(name)
  if native.simulation_keys[name] then return (contents[self].keys[name] or {}).value end
  return methods[name]
    or errors.raise("a simulation has no '%s'; %s", name, (native.suggest(name, order.keys(methods))))
end

function Simulation.__newindex(_, name)
  errors.raise("a simulation cannot be changed; make another with sim:with { %s = ... }", name)
end

return simulation
