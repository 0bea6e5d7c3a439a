-- What a run writes: traces, snapshots and final fields.

local check = require("wavesmith.check")
local equations = require("wavesmith.equations")
local errors = require("wavesmith.errors")

local outputs = {}

--- The fields, and unless `only_fields` the observables, that a list names.
---@param given Given
---@param system System
---@param only_fields? boolean
---@return Declared[]
function outputs.quantities(given, system, only_fields)
  local names, listed = equations.names(system.fields, only_fields and {} or system.observables), {}
  local function read(item)
    local name = item:text()
    local declared = system.named[name]
    if declared and not check.find(names, name) then
      item:fail("names the %s '%s', and only %s can be listed here", declared.noun, name,
        only_fields and "fields" or "fields and observables")
    elseif not declared then
      errors.raise_at(item:place(), "%s names '%s', which the equations do not have; %s", given:name(), name,
        check.suggest(name, names))
    elseif listed[name] then
      errors.raise_at(item:place(), "%s lists '%s' twice", given:name(), name)
    end
    listed[name] = true
    return declared
  end
  if type(given.value) == "string" then return { read(given) } end
  return given:otherwise({}, "list", 'a list of names, such as { "' .. names[1] .. '" }', read)
end

--- A position along axis `k`, in cells from the first node.
---@param given Given
---@param grid Grid
---@param k integer
---@return number
local function in_cells(given, grid, k) return (given:number() - grid.origin[k]) / grid.spacing[k] end

---@param given Given
---@param grid Grid
---@param k integer
local function refuse_outside(given, grid, k)
  given:fail("holds no node; the grid runs from %s = %s to %s", grid.axes[k], check.show(grid.origin[k]),
    check.show(grid.origin[k] + (grid.size[k] - 1) * grid.spacing[k]))
end

--- The first node along axis `k`, and one past the last.
---@param window Given
---@param slice Given
---@param grid Grid
---@param k integer
---@return integer, integer
local function extent(window, slice, grid, k)
  local size, rounding = grid.size[k], 1e-6
  if slice.value ~= nil then
    if window.value ~= nil then slice:fail("and %s are along the same axis; give only one", window:name()) end
    local node = math.floor(in_cells(slice, grid, k) + 0.5)
    if node < 0 or node >= size then refuse_outside(slice, grid, k) end
    return node, node + 1
  end
  if window.value == nil then return 0, size end
  local ends = window:list("{ from, to }", function(position) return in_cells(position, grid, k) end)
  if #ends ~= 2 then window:fail("must be { from, to }, in metres") end
  local low, high = math.max(math.ceil(ends[1] - rounding), 0), math.min(math.floor(ends[2] + rounding) + 1, size)
  if low >= high then refuse_outside(window, grid, k) end
  return low, high
end

---@param given Given
---@param system System
---@param grid Grid
---@return table
function outputs.snapshots(given, system, grid)
  if given.value == nil then return { quantities = {} } end
  given:table { "fields", "every", "window", "slice", "stride", "vtk", "animation" }
  local snapshots = {
    quantities = outputs.quantities(given:at("fields"), system),
    every = given:at("every"):positive(),
    stride = given:at("stride"):otherwise(nil, "per_axis", grid.axes, function(step) return step:integer(1) end),
    vtk = given:at("vtk"):otherwise(false, "boolean"),
    animation = given:at("animation"):otherwise(false, "boolean"),
    low = {}, high = {}, place = given:place(),
  }
  if #snapshots.quantities == 0 then given:fail('needs fields, such as { "%s" }', system.fields[1].name) end
  local window, slice = given:at("window"), given:at("slice")
  window:otherwise(nil, "table", grid.axes, "axis")
  slice:otherwise(nil, "table", grid.axes, "axis")
  for k, axis in ipairs(grid.axes) do
    snapshots.low[k], snapshots.high[k] = extent(window:at(axis), slice:at(axis), grid, k)
  end
  return snapshots
end

return outputs
