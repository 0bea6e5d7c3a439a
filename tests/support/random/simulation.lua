-- A random simulation:
--   wavesmith run simulation.lua seed=7 [linear=true] [precision=float64] [dimensions=2] [method=rk4] [show=true]
--                                [storage=float16], which needs linear=true and precision=float32
--                                [confined=true], for waves that leave some cells at rest
--                                [only_traces=true], for a run from rest with no final fields
--                                [periodic=0.5], the chance that an axis is
-- `show` prints it as a script of its own, to be cut down when a seed fails.

local dice = require("dice")
local random_equations = require("equations")

math.randomseed(math.tointeger(option("seed", 1)))
local function given_or(name, default, drawn)
  local value = option(name, default)
  return value ~= default and value or drawn
end

local dimensions = given_or("dimensions", 0, dice.pick { 1, 2, 2, 2, 2, 3, 3 })
local axes = ({ { "x" }, { "x", "z" }, { "x", "y", "z" } })[dimensions]
local precision = given_or("precision", "", dice.pick { "float32", "float32", "float64" })
local order = dice.pick { 2, 2, 4, 4, 4, 6, 8, 8, 10, 12, 14, 16 }
local confined, only_traces = option("confined", false), option("only_traces", false)
if confined then order = 2 + order % 4 end
local SIDES = { x = { "left", "right" }, y = { "front", "back" }, z = { "top", "bottom" } }

local function braced(list) return "{ " .. table.concat(list, ", ") .. " }" end
local function list_of(count, make)
  local list = {}
  for k = 1, count do list[k] = make(k) end
  return braced(list)
end

--- The first name always, and some of the others.
local function some_names(names, first)
  local list = { ("%q"):format(first) }
  for _, name in ipairs(names) do
    if name ~= first and dice.chance(0.5) then list[#list + 1] = ("%q"):format(name) end
  end
  return braced(list)
end

--- Stock physics brings the one-sided free surface. Its materials are a name, a middle value and a range.
local function stock_equations()
  local vp, vs, rho = { "vp", 2, 0.2 }, { "vs", 1, 0.2 }, { "rho", 1, 0.3 }
  local attenuation = " { reference = 0.2, band = { 0.05, 1 }, mechanisms = 2 }"
  local name, model = table.unpack(dice.pick {
    { "acoustic", { vp, rho } },
    { "elastic", { vp, vs, rho } },
    { "elastic", { vp, vs, rho } },
    { "viscoelastic" .. attenuation, { vp, vs, rho, { "qp", 40, 10 }, { "qs", 30, 10 } } },
    #axes == 2 and { "tti", { vp, vs, rho, { "epsilon", 0.2, 0.05 }, { "delta", 0.05, 0.02 }, { "tilt", 30, 20 } } }
      or { "elastic", { vp, vs, rho } },
  })
  local fields = { "v" .. axes[#axes], "vx" }
  if #axes == 1 then fields = { "vx" } end
  return { text = "physics." .. name, form = "Dt", model = model, fields = fields, frees = true, one_sided = true,
    is_solid = name ~= "acoustic" and #axes > 1, quantities = { "p", table.unpack(fields) } }
end

local linear = option("linear", false)
local method = given_or("method", "", dice.chance(0.2) and "rk4" or "leapfrog")
local made = dice.chance(0.2) and stock_equations() or random_equations(axes, linear, method)

local function random_side()
  return dice.weighted {
    2, function() return '"zero"' end,
    made.form == "Next" and 0 or 4, function() return ("absorb(%d, { speed = 1 })"):format(math.random(2, 6)) end,
    1.5, function() return ("sponge(%d)"):format(math.random(2, 6)) end,
    1.5, function() return '"mirror"' end,
    made.frees and 3 or 0, function() return '"free"' end,
    1, function()
      return ("fixed { %s = %s }"):format(dice.pick(made.fields), dice.pick { 0, only_traces and 0 or 0.25 })
    end,
  }
end

--- A free side that carries a load.
local function load_across(axis)
  return "fixed " .. list_of(#axes, function(k)
    local other = axes[k]
    return ("s%s = %s"):format(other < axis and other .. axis or axis .. other, k / 8)
  end)
end

-- The fast axis is sometimes long enough to have tiles that touch no edge.
local nodes, spacing, boundary = {}, {}, {}
for k, axis in ipairs(axes) do
  local most = (confined and { 400, 90, 36 } or { 400, 44, 13 })[#axes]
  if k == #axes and dice.chance(0.3) then most = ({ 3000, 330, 90 })[#axes] end
  nodes[k] = dice.chance(0.12) and math.random(2, 7) or math.random(most // 2, most)
  spacing[k] = dice.pick { 1, 1, 1.25, 2 }
  local periodic = dice.chance(option("periodic", 0.12))
  for _, side in ipairs(SIDES[axis]) do
    local kind = periodic and '"periodic"' or random_side()
    if kind == '"free"' and made.one_sided then nodes[k] = math.max(nodes[k], 2 * math.max(order, 6)) end
    if kind == '"free"' and made.is_solid and not only_traces and nodes[k] % 3 == 0 then kind = load_across(axis) end
    boundary[#boundary + 1] = side .. " = " .. kind
  end
end

local function pattern(middle, range)
  local phases = {}
  for k, axis in ipairs(axes) do phases[k] = ("%s * %s"):format(dice.number(0.1, 1.5), axis) end
  return ("function(%s) return %s + %s * math.sin(%s + %s) end"):format(table.concat(axes, ", "), middle, range,
    table.concat(phases, " + "), dice.number(0.1, 3))
end

--- Often on a wall, on a node, or astride the cells where tiles and vectors meet.
local function point()
  return list_of(#axes, function(k)
    local last = nodes[k] - 1
    local seam = math.min(math.random(0, last) // 8 * 8 + 7.5, last)
    return spacing[k] * dice.pick { 0, last, math.random(0, last), seam, dice.number(0, last), dice.number(0, last) }
  end)
end

local function inner_point()
  return list_of(#axes, function(k) return spacing[k] * dice.number(0.3, 0.7) * (nodes[k] - 1) end)
end

local cells = 1
for _, count in ipairs(nodes) do cells = cells * (count + 8) end
local steps = cells < 1500 and dice.chance(0.3) and math.random(100, 300) or math.random(5, cells > 8000 and 13 or 37)
local step = math.min(0.1, math.floor(2000 / steps) / 1000)

local function shot()
  local sources = list_of(math.random(3), function(k)
    return ("{ at = %s, wavelet = ricker(%s, %s), into = { %s = %s } }"):format(k == 1 and inner_point() or point(),
      dice.number(0.3, 1), dice.number(0, 0.5), k == 1 and made.fields[1] or dice.pick(made.fields), dice.number(1, 3))
  end)
  local receivers = list_of(math.random(5), function(k) return k == 1 and sources:match("at = (%b{})") or point() end)
  return ("{ sources = %s,\n      receivers = %s }"):format(sources, receivers)
end

local keys = {}
local function put(key, value) keys[#keys + 1] = ("  %s = %s,\n"):format(key, value) end

put("equations", made.text)
put("order", order)
put("precision", ("%q"):format(precision))
put("storage", ("%q"):format(given_or("storage", "", precision)))
if dice.chance(0.1) then put("weights", '"optimised"') end
put("grid", list_of(#axes + 1, function(k)
  return axes[k] and ("n%s = %d"):format(axes[k], nodes[k]) or "spacing = " .. braced(spacing)
end))
put("model", list_of(#made.model, function(k)
  local name, middle, range = table.unpack(made.model[k])
  return name .. " = " .. (dice.chance(0.6) and pattern(middle, range) or middle + dice.number(-range, range))
end))
put("boundary", braced(boundary))
put("time", ("{ steps = %d, dt = %s, sample = %s%s }"):format(steps, step, step * dice.pick { 1, 1, 1, 1, 1, 0.7, 1.5 },
  made.form == "Dt" and (", method = %q"):format(method) or ""))
-- Without initial values, the fronts of the waves pass through the denormal numbers.
if dice.chance(confined and 0.3 or 0.7) and not only_traces then
  put("initial", list_of(#made.fields, function(k)
    return made.fields[k] .. " = " .. (confined and "function(x) return x < 3 and 0.5 or 0 end" or pattern(0, 0.5))
  end))
end
put("shots", list_of(dice.pick { 1, 1, 2, 3 }, shot))
put("record", some_names(made.quantities, made.fields[1]))
if dice.chance(0.8) and not only_traces then put("final", some_names(made.fields, made.fields[1])) end
if dice.chance(0.4) then
  put("snapshots", ("{ fields = %s, every = %s, stride = %d }"):format(
    some_names(made.quantities, dice.pick(made.quantities)), dice.number(0.25, 0.9) * steps * step, math.random(3)))
end

local text = "return simulation {\n" .. table.concat(keys) .. "}\n"
if option("show", false) then io.write(text) end
return assert(load(text, "=random"))()
