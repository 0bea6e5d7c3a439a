-- What derivatives and searches take from a script: the misfit or loss, observed data, changes and the inversion.

local check = require("wavesmith.check")
local equations = require("wavesmith.equations")
local files = require("wavesmith.files")
local inputs = require("wavesmith.inputs")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")

local study = {}

local STAGE_KEYS = { "iterations", "smoothing", "spacing", "low_pass" }
local SEARCH_KEYS = { "bounds", "mask", "stages", "batch", table.unpack(STAGE_KEYS) }

---@param given Given
---@param declared table
---@param grid table
---@return table
local function read_input(given, declared, grid)
  local input = inputs.read_one(given, declared, grid)
  if input.file then files.read[input.file] = true end
  return input
end

--- What each method takes besides settings.
---@type table<string, string[]>
study.methods = {
  gradient = { "observed", "weights", "misfit", "loss" },
  born = { "change" },
  hessian = { "change", "weights" },
  migrate = { "observed", "weights", "misfit", "mask", "iterations", "smoothing", "spacing" },
  invert = { "observed", "weights", "misfit", table.unpack(SEARCH_KEYS) },
}

---@param given Given
---@return number
local function not_negative(given)
  if given:number() < 0 then given:expected("a number, 0 or more") end
  return given.value
end

--- An array or nested lists as a float64 array.
---@param given Given
---@param shape? integer[] what it must have; by default that of its first items
---@return Array
local function to_array(given, shape)
  local array = native.to_dense_array(given.value, shape)
  if not array then
    given:fail("must be an array or nested lists of %sfinite numbers",
      shape and table.concat(shape, " x ") .. " " or "")
  end
  return array
end

--- Calls a script's function, which gives a number and its derivative.
---@param given Given
---@return number, any
local function value_and_derivative(given, ...)
  local value, derivative = given.value(...)
  if type(value) ~= "number" or value - value ~= 0 or derivative == nil then
    given:fail("must return a finite number and its derivative, but returns %s and %s", check.show(value),
      check.show(derivative))
  end
  return value, derivative
end

---@param value any
---@param label string
---@param place Place?
---@return Given
local function returned(value, label, place)
  local given = check.argument(value, label)
  given.origin = place
  return given
end

---@param given Given
---@return function
local function own_misfit(given)
  local place = given:place()
  return function(modelled, observed, name, shot, sample)
    local value, derivative = value_and_derivative(given, modelled, observed,
      { name = name, shot = shot, sample = sample })
    return value, to_array(returned(derivative, "the derivative that misfit returns", place), modelled.shape)
  end
end

---@param given Given
---@param description table
---@return function
local function own_loss(given, description)
  local place = given:place()
  given:callable()
  return function(arrays, traces, shot, sample)
    local names, results, derivatives = {}, {}, {}
    for k, array in ipairs(arrays) do
      names[k] = k <= traces and description.record[k].name or "final_" .. description.final[k - traces].name
      results[names[k]] = array
    end
    local value, by_name = value_and_derivative(given, results, { shot = shot, sample = sample })
    by_name = returned(by_name, "the loss's derivative", place):table(names, "result")
    for k, name in ipairs(names) do
      derivatives[k] = by_name.value[name] ~= nil and to_array(by_name:at(name), arrays[k].shape)
    end
    return value, derivatives
  end
end

---@param given Given the results of a run, or a table like them
---@param record Declared[]
---@return Array[] traces, number? interval
local function observed_arrays(given, record)
  if type(given.value) ~= "table" then given:expected("a folder, or the results of a run") end
  local arrays = {}
  for k, quantity in ipairs(record) do
    local traces = rawget(given.value, quantity.name)
    if traces == nil then given:fail("has no traces of %s, which the simulation records", quantity.name) end
    arrays[k] = native.is_array(traces) and traces or to_array(given:at(quantity.name))
  end
  for _, name in ipairs { "sources", "receivers" } do
    local points = rawget(given.value, name)
    arrays[#arrays + 1] = points ~= nil and (native.is_array(points) and points or to_array(given:at(name)))
  end
  local report = rawget(given.value, "report")
  return arrays, type(report) == "table" and report.sample or nil
end

---@param given Given
---@param description table
---@return Input[] on_the_grid, Array? wavelets
local function read_changes(given, description)
  local system, names, declared, changes = description.equations, { "wavelets" }, {}, {}
  for _, list in ipairs { system.materials, system.fields } do
    for _, item in ipairs(list) do
      names[#names + 1] = (item.noun == "field" and "initial_" or "") .. item.name
      declared[names[#names]] = item
    end
  end
  for _, name in ipairs(check.sorted_keys(given:table(names, "material, initial field or wavelets").value)) do
    if declared[name] then
      local input = read_input(given:at(name), declared[name], description.grid)
      input.index, input.is_field = declared[name].index, declared[name].noun == "field"
      changes[#changes + 1] = input
    end
  end
  return changes, given.value.wavelets ~= nil and to_array(given:at("wavelets")) or nil
end

---@param given Given
---@param system System
---@return table[]
local function read_bounds(given, system)
  local bounds = {}
  given:otherwise(nil, "table", equations.names(system.materials), "material")
  for _, material in ipairs(system.materials) do
    local own = given:at(material.name)
    local ends = own:otherwise(nil, "list", "{ lowest, highest }", check.Given.number)
    if ends and (#ends ~= 2 or ends[1] >= ends[2]) then own:fail("must be { lowest, highest }") end
    bounds[#bounds + 1] = ends and { index = material.index, low = ends[1], high = ends[2], place = own:place() }
  end
  return bounds
end

---@param at fun(name: string): Given
---@param axes string[]
---@param base table what the stage leaves out comes from here
---@return table
local function read_stage(at, axes, base)
  return {
    low_pass = at("low_pass"):otherwise(base.low_pass, "positive"),
    iterations = at("iterations"):otherwise(base.iterations, "integer", 0),
    smoothing = at("smoothing"):otherwise(base.smoothing, "per_axis", axes, not_negative),
    spacing = at("spacing"):otherwise(base.spacing, "per_axis", axes, not_negative),
  }
end

--- What is said outside the stages comes first. A stage that is a number is its low_pass.
---@param at fun(name: string): Given
---@param axes string[]
---@return table[]
local function read_stages(at, axes)
  local base = read_stage(at, axes, { iterations = -1 })
  local stages = at("stages"):otherwise({}, "list", "a list of stages", function(stage)
    if type(stage.value) == "number" then return setmetatable({ low_pass = stage:positive() }, { __index = base }) end
    stage:table(STAGE_KEYS)
    return read_stage(function(name) return stage:at(name) end, axes, base)
  end)
  table.insert(stages, 1, base)
  return stages
end

--- The keys of `weights` that weigh the misfit. Its other keys are the stencil's.
---@param given Given
---@param record Declared[]
---@param system System
---@return string[]
function study.weighable(given, record, system)
  local names = equations.names(record)
  for _, name in ipairs(equations.names(system.fields, system.observables)) do
    if check.is_plain(given.value) and given.value[name] and not check.find(names, name) then
      names[#names + 1] = name
    end
  end
  return names
end

--- For binding/study.c.
---@param keys table<string, Given> the simulation's
---@param description table the rest of the simulation, read already
---@param call? Given the table given to a method, whose keys replace those
---@return table
function study.read(keys, description, call)
  local none = check.argument(nil, "")
  keys.inversion:otherwise(nil, "table", SEARCH_KEYS)
  local function at(name)
    if call and call.value[name] ~= nil then return call:at(name) end
    return keys[name] or check.find(SEARCH_KEYS, name) and keys.inversion:at(name) or none
  end
  local misfit, weights, observed, grid = at("misfit"), at("weights"), at("observed"), description.grid
  local read = {
    weights = {}, batch = at("batch"):otherwise(0, "integer", 1),
    own_misfit = type(misfit.value) == "function" and own_misfit(misfit),
    loss = at("loss").value ~= nil and own_loss(at("loss"), description),
    bounds = read_bounds(at("bounds"), description.equations), stages = read_stages(at, grid.axes),
    mask = read_input(at("mask"), { default = 1 }, grid),
  }
  read.correlation = not read.own_misfit and misfit:otherwise("l2", "one_of", { "l2", "correlation" }) ~= "l2"
  if weights ~= keys.weights then weights:table(equations.names(description.record), "recorded quantity") end
  for k, quantity in ipairs(description.record) do
    local weight = check.is_plain(weights.value) and weights:at(quantity.name) or none
    read.weights[k] = weight.value == nil and 1 or not_negative(weight)
    read.weighted = read.weighted or weight.value ~= nil
  end
  if observed.value ~= nil and type(observed.value) ~= "string" then
    read.observed, read.observed_interval = observed_arrays(observed, description.record)
  end
  if at("change").value ~= nil then read.changes, read.wavelet_change = read_changes(at("change"), description) end
  return read
end

--- The part of a method's table that is settings.
---@param method string
---@param call Given
---@return table
function study.settings(method, call)
  local settings = {}
  for name, value in pairs(call.value) do
    local is_setting = not check.find(study.methods[method], name)
      or (name == "observed" or name == "misfit") and type(value) == "string"
    if name == "by" and type(value) == "table" then
      value = table.concat(call:at(name):list("a list of names", check.Given.text), ",")
    elseif name == "memory" and type(value) == "number" then
      value = ("%.0f"):format(value)
    elseif is_setting and type(value) ~= "string" and type(value) ~= "boolean" and type(value) ~= "number" then
      errors.raise("%s takes no %s; %s", method, name, check.suggest(name, study.methods[method]))
    end
    if is_setting then settings[name] = value end
  end
  return settings
end

return study
