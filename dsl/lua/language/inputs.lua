-- Values on the grid: the model and the initial fields. Nothing is read or evaluated until a run needs it.

local check = require("wavesmith.check")
local equations = require("wavesmith.equations")
local files = require("wavesmith.files")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")

--- Has one of `constant`, `file`, `formula`, `values` and `bound`, or none if it is missing.
---@class Input
---@field label string
---@field place Place

local inputs = {}

--- A function(x, z) on a 3D grid would take y for z in silence.
---@param given Given
---@param axes string[]
local function check_parameters(given, axes)
  for k = 1, debug.getinfo(given.value, "u").nparams do
    local name = debug.getlocal(given.value, k)
    if name ~= axes[k] and check.find(axes, name) then
      given:fail("takes %s as argument %d, but positions on this grid are (%s)", name, k, table.concat(axes, ", "))
    end
  end
end

---@param given Given
---@param declared Declared
---@param grid Grid
---@return Input
function inputs.read_one(given, declared, grid)
  local value, input = given.value
  if value == nil then
    input = { constant = declared.default or declared.noun == "field" and 0 or nil }
  elseif type(value) == "number" then
    input = { constant = given:number() }
  elseif files.is_named(value) then
    input = files.array_options(given, "resample", "spacing", "origin")
    for _, key in ipairs { "spacing", "origin" } do
      if type(value) == "table" and type(value[key]) == "table" then given:at(key):vector(grid.axes) end
    end
  elseif native.is_array(value) or check.is_plain(value) then
    input = { values = value }
  elseif type(value) == "function" then
    check_parameters(given, grid.axes)
    input = { formula = value, spacing = grid.spacing, first = {} }
    for k, axis in ipairs(grid.axes) do
      input.first[k] = grid.origin[k] + ((declared.staggered or ""):find(axis) and grid.spacing[k] / 2 or 0)
    end
  else
    given:expected("a number, a function of position, a file name or an array")
  end
  input.label, input.place = given:name(), given:place()
  return input
end

--- One input for each of the materials, or of the fields.
---@param given Given
---@param list Declared[]
---@param noun string
---@param grid Grid
---@return Input[]
function inputs.read(given, list, noun, grid)
  given:otherwise(nil, "table", equations.names(list), noun)
  local result = {}
  for k, declared in ipairs(list) do result[k] = inputs.read_one(given:at(declared.name), declared, grid) end
  return result
end

--- The inputs with a C caller's arrays in place, once it is known which there are.
---@param given Input[]
---@param list Declared[]
---@param bound table<string, true>
---@param prefix string of the names that arrays are bound to
---@return Input[]
function inputs.complete(given, list, bound, prefix)
  local result = {}
  for k, input in ipairs(given) do
    local name = prefix .. list[k].name
    if bound[name] then
      input = { bound = name, label = ("the array bound to '%s'"):format(name) }
    elseif not (input.constant or input.file or input.formula or input.values) then
      errors.raise_at(input.place, "%s is missing; give a number, a function of position, a file name or an array",
        input.label)
    end
    result[k] = input
  end
  return result
end

return inputs
