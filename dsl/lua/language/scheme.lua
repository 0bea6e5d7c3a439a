-- How the equations are made discrete: the grid, the weights, the boundaries and the time step.

local check = require("wavesmith.check")
local equations = require("wavesmith.equations")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")

local Given = check.Given

---@class Grid
---@field axes string[]
---@field size integer[]
---@field spacing number[]
---@field origin number[]

---@class Side
---@field kind integer
---@field cells? integer
---@field speed? number
---@field frequency? number
---@field values? table<string, number>
local Side = { noun = "a boundary" }

local scheme = { public = {} }
local public = scheme.public

local MAX_NODES_AN_AXIS, MAX_LAYER_CELLS = 1000000000, 10000

---@param given Given
---@return Grid
function scheme.grid(given)
  given:table { "nx", "ny", "nz", "spacing", "origin" }
  if given.value.ny and not given.value.nz then given:at("ny"):fail("needs nz too; a 2D grid has nx and nz") end
  local grid = { axes = given.value.ny and { "x", "y", "z" } or given.value.nz and { "x", "z" } or { "x" }, size = {} }
  for k, axis in ipairs(grid.axes) do grid.size[k] = given:at("n" .. axis):integer(1, MAX_NODES_AN_AXIS) end
  grid.spacing = given:at("spacing"):per_axis(grid.axes, Given.positive)
  local origin = given:at("origin")
  grid.origin = (origin.value == nil and check.argument(0, "") or origin):per_axis(grid.axes, Given.number)
  return grid
end

---@param given Given
---@return integer
function scheme.order(given)
  local order = given.value == nil and 4 or type(given.value) == "number" and math.tointeger(given.value)
  if not order or order < 2 or order > native.limits.order or order % 2 ~= 0 then
    given:expected(("an even number from 2 to %d"):format(native.limits.order))
  end
  return order
end

---@param given Given
---@param order integer
---@param quantities string[] the keys that weigh a misfit instead
---@return table
function scheme.weights(given, order, quantities)
  if not check.is_plain(given.value) then
    local name = given:otherwise("taylor", "one_of", { "taylor", "optimised" })
    -- About the fewest points that each order can be fitted for with a phase error under 0.5%.
    return { points_per_wavelength = name == "optimised" and 2 + 16 / order or nil }
  end
  given:table { "points_per_wavelength", "staggered", "centred", "second", table.unpack(quantities) }
  local points = given:at("points_per_wavelength")
  local weights = { points_per_wavelength = points:otherwise(nil, "number") }
  if points.value and points.value <= 2 then points:fail("must be above 2, the fewest that can hold a wave") end
  for _, family in ipairs { "staggered", "centred", "second" } do
    local list = given:at(family):otherwise(nil, "list", "a list of numbers", Given.number)
    if list and (#list ~= order // 2 or list[1] == 0) then
      given:at(family):fail("must have %d weights at order %d: one a pair of points, the nearest first and not 0",
        order // 2, order)
    end
    weights[family] = list
  end
  return weights
end

---@param kind "absorb"|"sponge"
---@return fun(cells: integer, options?: { speed?: number, frequency?: number, damping?: number }): Side
local function layer(kind)
  return function(cells, options)
    local tuning = check.options(options, kind, { "speed", "frequency", kind == "absorb" and "damping" or nil })
    local damping = tuning:at("damping"):otherwise(nil, "number")
    if damping and damping < 0 then tuning:at("damping"):expected("0 or more") end
    return setmetatable({
      kind = native.sides[kind],
      cells = check.argument(cells, "the thickness of " .. kind .. ", in cells,"):integer(1, MAX_LAYER_CELLS),
      speed = tuning:at("speed"):otherwise(nil, "positive"),
      frequency = tuning:at("frequency"):otherwise(nil, "positive"),
      damping = damping,
    }, Side)
  end
end

public.absorb, public.sponge = layer("absorb"), layer("sponge")

--- Holds fields at these values on the outermost nodes.
---@param values table<string, number>
---@return Side
function public.fixed(values)
  if not check.is_plain(values) or next(values) == nil then
    errors.raise("fixed needs the fields to hold and their values, as in fixed { u = 0 }")
  end
  return setmetatable({ kind = native.sides.fixed, values = values }, Side)
end

---@param given Given
---@param system System
---@return table
local function read_side(given, system)
  local side = given.value
  if side == "absorb" or side == "sponge" or side == "fixed" or type(side) == "function" then
    given:fail("needs its arguments and no quotes: absorb(20), sponge(40) or fixed { u = 0 }")
  elseif side == nil or type(side) == "string" then
    side = { kind = native.sides[given:otherwise("zero", "one_of", { "free", "periodic", "mirror", "zero" })] }
  elseif getmetatable(side) ~= Side then
    given:expected('absorb(cells), sponge(cells), fixed { ... }, "free", "periodic", "mirror" or "zero"')
  end
  local held = {}
  if side.values then
    errors.within(given:place(), function()
      local values = check.argument(side.values, "fixed"):table(equations.names(system.fields), "field")
      for _, field in ipairs(system.fields) do
        local value = values:at(field.name):otherwise(nil, "number")
        if value then held[#held + 1] = { field = field.index, value = value } end
      end
    end)
  end
  return {
    kind = side.kind, cells = side.cells, speed = side.speed, frequency = side.frequency, held = held,
    damping = side.damping, undamped = side.damping == 0, place = given:place(),
  }
end

local side_names = { x = { "left", "right" }, y = { "front", "back" }, z = { "top", "bottom" } }

--- Each side by name.
---@param given Given
---@param system System
---@return table<string, table>
function scheme.sides(given, system)
  local names, sides = { "all" }, {}
  for _, axis in ipairs(system.axes) do table.move(side_names[axis], 1, 2, #names + 1, names) end
  local by_side = given.value == nil or check.is_plain(given.value)
  if by_side and given.value then given:table(names, "side") end
  local all = read_side(by_side and given:at("all") or given, system)
  for k = 2, #names do
    local own = by_side and given:at(names[k])
    sides[names[k]] = own and own.value ~= nil and read_side(own, system) or all
  end
  for k = 2, #names, 2 do
    local low, high = sides[names[k]], sides[names[k + 1]]
    if (low.kind == native.sides.periodic) ~= (high.kind == native.sides.periodic) then
      given:fail('makes only one of %s and %s "periodic"; make both so, or neither', names[k], names[k + 1])
    end
  end
  return sides
end

---@param given Given
---@return table
function scheme.time(given)
  given:table { "duration", "steps", "dt", "sample" }
  if (given.value.duration == nil) == (given.value.steps == nil) then
    given:fail("needs either duration or steps, and not both")
  end
  local time = {
    duration = given:at("duration"):otherwise(nil, "positive"), steps = given:at("steps"):otherwise(nil, "integer", 0),
    dt = given:at("dt"):otherwise(nil, "positive"), sample = given:at("sample"):otherwise(nil, "positive"),
    place = given:place(),
  }
  if time.sample and time.duration and time.sample > time.duration then
    errors.warn_at(time.place, "time.sample is longer than the duration, so traces have one sample; both are seconds")
  end
  return time
end

--- Metres of model kept on each side of a shot, an axis; 0 keeps all. One number is for the horizontal axes.
---@param given Given
---@param axes string[]
---@return number[]
function scheme.aperture(given, axes)
  local by_axis, reach = check.is_plain(given.value) and given:table(axes, "axis"), {}
  for k, axis in ipairs(axes) do
    reach[k] = axis == "z" and not by_axis and 0 or (by_axis and given:at(axis) or given):otherwise(0, "positive")
  end
  return reach
end

return scheme
