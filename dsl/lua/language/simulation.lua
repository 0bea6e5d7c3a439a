-- The simulation table: checked where it is written, and made into the description that binding/problem.c reads.

local check = require("wavesmith.check")
local equations = require("wavesmith.equations")
local files = require("wavesmith.files")
local inputs = require("wavesmith.inputs")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local options = require("wavesmith.options")
local outputs = require("wavesmith.outputs")
local scheme = require("wavesmith.scheme")
local study = require("wavesmith.study")
local survey = require("wavesmith.survey")

---@class Array read-only nested lists of numbers, indexed from 1
---@field shape integer[]

---@class Simulation
local Simulation = { noun = "a simulation" }

--- Kept apart from the simulations, so that a script cannot spoil what C is going to trust.
---@type table<Simulation, { keys: table<string, Given>, description: table }>
local contents = setmetatable({}, { __mode = "k" })

local simulation = { public = {} }

--- The name of the script being run.
---@type string
simulation.script = ""

--- Where that script last made a simulation, and whether it has run one.
---@type Place|false, boolean
simulation.made, simulation.ran = false, false

local KEYS = {
  "equations", "order", "weights", "precision", "grid", "model", "initial", "boundary", "time", "sources", "receivers",
  "shots", "aperture", "record", "snapshots", "final", "misfit", "loss", "inversion",
}

---@param keys table<string, Given>
---@return table
local function describe(keys)
  local grid, order = scheme.grid(keys.grid), scheme.order(keys.order)
  local system = equations.read(keys.equations, grid.axes)
  -- A model that fails a condition is mended in the model, not in the equations.
  for _, condition in ipairs(system.conditions) do
    condition.place = (condition.material and check.is_plain(keys.model.value) and keys.model:at(condition.material)
      or keys.model):place()
  end
  local record = outputs.quantities(keys.record, system)
  local description = {
    place = errors.here(), dimensions = #grid.axes, grid = grid, order = order, equations = system,
    weights = scheme.weights(keys.weights, order, study.weighable(keys.weights, record, system)),
    float64 = keys.precision:otherwise("float32", "one_of", { "float32", "float64" }) == "float64",
    model = inputs.read(keys.model, system.materials, "material", grid),
    initial = inputs.read(keys.initial, system.fields, "field", grid),
    sides = scheme.sides(keys.boundary, system),
    time = scheme.time(keys.time),
    shots = survey.read(keys, system),
    aperture = scheme.aperture(keys.aperture, grid.axes),
    record = record,
    snapshots = outputs.snapshots(keys.snapshots, system, grid),
    final = outputs.quantities(keys.final, system, true),
  }
  description.study = study.read(keys, description)
  return description
end

---@param given Given
---@param base table<string, Given> what it leaves out comes from here
---@return Simulation
local function create(given, base)
  given:table(KEYS)
  local keys = {}
  for _, name in ipairs(KEYS) do
    local own = given:at(name)
    keys[name] = own.value == nil and base[name] or own
    if own.value == false then own.value = nil end
  end
  local created = setmetatable({}, Simulation)
  contents[created] = { keys = keys, description = describe(keys) }
  simulation.made = contents[created].description.place
  return created
end

---@param keys table
---@return Simulation
function simulation.public.simulation(keys) return create(check.keys(keys, "the simulation"), {}) end

---@param value any
---@return boolean
function simulation.is(value) return contents[value] ~= nil end

---@param self any
---@param method string
---@return { keys: table<string, Given>, description: table }
local function contents_of(self, method)
  if not contents[self] then errors.raise("call it with a colon: sim:%s { ... }", method) end
  return contents[self]
end

local methods = {}

--- A copy with these keys replaced; false removes one.
---@param changes table
---@return Simulation
function methods:with(changes) return create(check.keys(changes, "the simulation"), contents_of(self, "with").keys) end

local Results = { noun = "the results of a run" }

function Results:__index(name)
  errors.raise("the run has no result '%s'; %s", name, check.suggest(name, check.sorted_keys(self)))
end

---@param settings any
---@param method string
---@return Given
local function settings_of(settings, method)
  local given = check.argument(settings == nil and {} or settings, "the settings of " .. method)
  if not check.is_plain(given.value) then given:expected('a table, such as { out = "folder" }') end
  return given
end

---@param self Simulation
---@param given Given settings
---@param task? string a run if nil
---@return table<string, Array>
local function perform(self, given, task)
  local words = {}
  for name, value in pairs(given.value) do
    if check.find(KEYS, name) and not (task and name == "misfit") then
      errors.raise("%s is a key of the simulation; write sim:with { %s = ... }:%s()", name, name, task or "run")
    end
    if type(value) ~= "string" and type(value) ~= "boolean" then value = given:at(name):integer(0) end
    local is_path = name == "out" or name == "continue"
    words[tostring(name)] = not (is_path and value == false) and (is_path and given:at(name):text() or tostring(value))
  end
  options.refuse_unasked(simulation.script, true)
  simulation.ran = true
  local results, report = native.run(self, words, task)
  results.report = report
  for _, name in ipairs(task and task ~= "born" and { "misfit", "initial_misfit" } or {}) do
    results[name] = results[name] and results[name][1]
  end
  return setmetatable(results, Results)
end

--- Runs now, with the command's settings but for these. `out = false` writes nothing.
---@param settings? table<string, string|number|boolean> as wavesmith_set takes them
---@return table<string, Array> results named like their files, and `report`
function methods:run(settings)
  contents_of(self, "run")
  return perform(self, settings_of(settings, "run"))
end

-- gradient, born, hessian, migrate and invert take settings too, among keys of their own.
for task in pairs(study.methods) do
  methods[task] = function(self, keys)
    local own, call = contents_of(self, task), settings_of(keys, task)
    local settings = settings_of(study.settings(task, call), task)
    call = check.keys(call.value, task)
    local description = { study = study.read(own.keys, own.description, call) }
    local subject = setmetatable({}, Simulation)
    contents[subject] = { keys = own.keys, description = setmetatable(description, { __index = own.description }) }
    return perform(subject, settings, task)
  end
end

for name, method in pairs(methods) do methods[name] = native.keep_caller(method) end

function Simulation:__index(name)
  if check.find(KEYS, name) then return contents[self].keys[name].value end
  if not methods[name] then
    errors.raise("a simulation has no '%s'; %s", name, check.suggest(name, check.sorted_keys(methods)))
  end
  return methods[name]
end

function Simulation.__newindex(_, name)
  errors.raise("a simulation cannot be changed; make another with sim:with { %s = ... }", name)
end

--- Traces need both receivers and something to record.
---@param description table
---@param record Given
---@return Declared[]
local function recorded(description, record)
  local receivers = 0
  for _, shot in ipairs(description.shots) do receivers = receivers + #shot.receivers end
  if receivers == 0 and #description.record > 0 then
    errors.warn_at(record:place(), "record has no receivers, so there will be no traces; add receivers")
  elseif receivers > 0 and #description.record == 0 then
    errors.warn_at(record:place(), ('the receivers record nothing; add, say, record = { "%s" }')
      :format(description.equations.fields[1].name))
  end
  return receivers > 0 and description.record or {}
end

--- The description for one plan.
---@param self Simulation
---@param bound table<string, true> the names that a C caller has bound arrays to
---@return table
function simulation.describe(self, bound)
  local written = contents[self].description
  local system = written.equations
  local names = equations.names(system.materials)
  for _, field in ipairs(system.fields) do names[#names + 1] = "initial_" .. field.name end
  for _, name in ipairs(check.sorted_keys(bound)) do
    if not check.find(names, name) then
      errors.raise_at(nil, "an array is bound to '%s', which is no material or initial field; %s", name,
        check.suggest(check.find(names, "initial_" .. name) and "initial_" .. name or name, names))
    end
  end
  local description = setmetatable({
    model = inputs.complete(written.model, system.materials, bound, ""),
    initial = inputs.complete(written.initial, system.fields, bound, "initial_"),
    record = recorded(written, contents[self].keys.record),
    script = simulation.script, options = options.record(), lazy = {},
  }, { __index = written })
  local paths = {}
  for path in pairs(files.read) do paths[path] = true end
  for _, list in ipairs { description.model, description.initial } do
    for _, input in ipairs(list) do
      if input.file then paths[input.file] = true end
    end
  end
  description.files = check.sorted_keys(paths)
  return description
end

return simulation
