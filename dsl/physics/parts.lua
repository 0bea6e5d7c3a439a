-- What the stock physics share. Scripts can use it too: require("wavesmith.physics.parts").

local check = require("wavesmith.check")

local parts = {}

---@alias ByAxis table<string, Expression> by "x", "y" and "z"
---@alias Tensor table<string, Expression> by "xx", "xz" and so on

local D = { x = Dx, y = Dy, z = Dz }
parts.D = D

--- 1 / e, but 0 where e is 0, so that vacuum cells stay at rest.
---@param e Term
---@return Term
function parts.inverse(e) return where(lt(0, e), 1 / e, 0) end

---@param name string
---@param default? number
---@return Expression
function parts.speed(name, default)
  return material(name, {
    unit = "m/s", min = 0, default = default, plausible = { name == "vs" and 6 or 20, 30000 },
    hint = ("if it is in km/s, multiply by 1000, as in %s = { file = ..., scale = 1000 }"):format(name),
  })
end

---@return Expression
function parts.density()
  return material("rho", {
    unit = "kg/m³", min = 0, plausible = { 25, 30000 },
    hint = "unless this is a gas, it looks like g/cm³: multiply by 1000, as in rho = { file = ..., scale = 1000 }",
  })
end

--- vp, vs and rho of a solid or a fluid.
---@param axes string[]
---@return Expression vp, Expression vs, Expression rho
function parts.isotropic_materials(axes)
  local vp, vs = parts.speed("vp"), parts.speed("vs", #axes == 1 and 0 or nil)
  ensure(le(4 * vs^2, 3 * vp^2), "vs is too high: above 0.866 vp the bulk modulus is negative; are they swapped?")
  return vp, vs, parts.density()
end

--- The sum of `term(axis)` over the axes.
---@param axes string[]
---@param term fun(axis: string): Term
---@return Term
function parts.sum(axes, term)
  local total = 0
  for _, axis in ipairs(axes) do total = total + term(axis) end
  return total
end

--- The name of a component of a symmetric tensor.
---@param a string
---@param b string
---@return string
function parts.pair(a, b) return a < b and a .. b or b .. a end

--- Those off the diagonal.
---@param axes string[]
---@return string[]
function parts.shear_pairs(axes) return ({ {}, { "xz" }, { "xy", "xz", "yz" } })[#axes] end

--- All of them, the diagonal first.
---@param axes string[]
---@return string[]
function parts.components(axes)
  local names, shear = {}, parts.shear_pairs(axes)
  for k, axis in ipairs(axes) do names[k] = axis .. axis end
  return table.move(shear, 1, #shear, #names + 1, names)
end

--- A symmetric tensor field: the diagonal on the nodes, the rest staggered along both of their axes.
---@param axes string[]
---@param format string gives each field's name from its component's
---@param unit string
---@return Tensor
function parts.tensor_field(axes, format, unit)
  local tensor = {}
  for k, ab in ipairs(parts.components(axes)) do
    tensor[ab] = field(format:format(ab), k > #axes and ab or "", { unit = unit })
  end
  return tensor
end

--- The strain rates, with the shear ones doubled.
---@param axes string[]
---@param v ByAxis
---@return Tensor
function parts.strain_rates(axes, v)
  local e = {}
  for _, ab in ipairs(parts.components(axes)) do
    local a, b = ab:match("(.)(.)")
    e[ab] = a == b and D[a](v[a]) or D[b](v[a]) + D[a](v[b])
  end
  return e
end

--- What can be recorded of the motion: along a receiver's direction, and its strains.
---@param axes string[]
---@param u ByAxis
---@param v ByAxis
local function observe_motion(axes, u, v)
  for _, a in ipairs(axes) do
    observable("velocity", v[a], { unit = "m/s", along = a })
    observable("displacement", u[a], { unit = "m", along = a })
  end
  for _, kind in ipairs { { "", u }, { "_rate", v, "1/s" } } do
    local suffix, doubled, unit = kind[1], parts.strain_rates(axes, kind[2]), kind[3]
    for k, ab in ipairs(parts.components(axes)) do
      observable("e" .. ab .. suffix, k > #axes and doubled[ab] / 2 or doubled[ab], { unit = unit })
      observable("strain" .. suffix, doubled[ab], { unit = unit, along = ab })
    end
  end
end

--- Velocities driven by `force_along`, with displacement, divergence, curl, strains and the source kind `force`.
---@param axes string[]
---@param rho Expression
---@param force_along fun(axis: string): Expression per unit of volume
---@return ByAxis
function parts.motion(axes, rho, force_along)
  local u, v, buoyancy = {}, {}, parts.inverse(rho)
  for _, a in ipairs(axes) do
    v[a] = field("v" .. a, a, { unit = "m/s" })
    Dt[v[a]] = buoyancy * force_along(a)
    u[a] = field("u" .. a, a, { unit = "m" })
    Dt[u[a]] = v[a]
  end

  observable("div", parts.sum(axes, function(a) return D[a](v[a]) end), { unit = "1/s" })
  local function curl(name, a, b) observable(name, D[a](v[b]) - D[b](v[a]), { unit = "1/s" }) end
  if #axes == 2 then curl("curl", "z", "x") end
  if #axes == 3 then
    curl("curlx", "y", "z")
    curl("curly", "z", "x")
    curl("curlz", "x", "y")
  end
  observe_motion(axes, u, v)

  source("force", function(direction)
    local terms = {}
    for k, amount in ipairs(check.argument(direction, "force"):vector(axes)) do
      terms[v[axes[k]]] = amount * buoyancy
    end
    return terms
  end)
  return v
end

--- The moment tensor of slip on a fault, with x north, y east and z down (Aki and Richards' convention).
---@param fault Given strike, dip and rake in degrees, and moment
---@return table<string, number>
local function double_couple(fault)
  fault:table { "strike", "dip", "rake", "moment" }
  local strike, dip = math.rad(fault:at("strike"):number()), math.rad(fault:at("dip"):number())
  local rake, moment = math.rad(fault:at("rake"):number()), fault:at("moment"):otherwise(1, "number")
  local normal = { x = -sin(dip) * sin(strike), y = sin(dip) * cos(strike), z = -cos(dip) }
  local slip = {
    x = cos(rake) * cos(strike) + cos(dip) * sin(rake) * sin(strike),
    y = cos(rake) * sin(strike) - cos(dip) * sin(rake) * cos(strike),
    z = -sin(rake) * sin(dip),
  }
  local tensor = {}
  for _, ab in ipairs(parts.components { "x", "y", "z" }) do
    local a, b = ab:match("(.)(.)")
    tensor[ab] = moment * (normal[a] * slip[b] + normal[b] * slip[a])
  end
  return tensor
end

--- The user's moment_rate as its components along these axes.
---@param axes string[]
---@param value any
---@return table<string, number>
local function moment_tensor(axes, value)
  local given, tensor = check.argument(value, "moment_rate"), {}
  local is_fault = check.is_plain(value) and (value.strike or value.dip or value.rake)
  local whole = is_fault and check.argument(double_couple(given), "the fault")
    or given:table(parts.components(axes), "component")
  for _, ab in ipairs(parts.components(axes)) do tensor[ab] = whole:at(ab):otherwise(0, "number") end
  return tensor
end

--- Everything about a solid but the equations of its stresses.
---@param axes string[]
---@param rho Expression
---@return Tensor stresses, Tensor strain_rates
function parts.solid(axes, rho)
  local s = parts.tensor_field(axes, "s%s", "Pa")
  local v = parts.motion(axes, rho, function(a)
    return parts.sum(axes, function(b) return D[b](s[parts.pair(a, b)]) end)
  end)
  observable("p", -parts.sum(axes, function(a) return s[a .. a] end) / #axes, { unit = "Pa" })
  for _, a in ipairs(axes) do
    for _, b in ipairs(axes) do traction(a, { s[parts.pair(a, b)] }) end
  end

  source("pressure", function(amount)
    local terms = {}
    for _, a in ipairs(axes) do terms[s[a .. a]] = -check.argument(amount, "pressure"):number() end
    return terms
  end)
  source("moment_rate", function(value)
    local terms = {}
    for ab, amount in pairs(moment_tensor(axes, value)) do terms[s[ab]] = amount ~= 0 and -amount or nil end
    return terms
  end)
  return s, parts.strain_rates(axes, v)
end

--- Everything about a fluid but the equation of its pressure.
---@param axes string[]
---@param rho Expression
---@return Expression pressure, Term divergence
function parts.fluid(axes, rho)
  local p = field("p", { unit = "Pa" })
  local v = parts.motion(axes, rho, function(a) return -D[a](p) end)
  for _, a in ipairs(axes) do
    observable("s" .. a .. a, -p, { unit = "Pa" })
    traction(a, { p })
  end

  source("pressure", function(amount) return { [p] = check.argument(amount, "pressure"):number() } end)
  source("moment_rate", function(value)
    local tensor = moment_tensor(axes, value)
    for ab, amount in pairs(tensor) do
      if amount ~= (ab:find("(.)%1") and tensor.xx or 0) then
        error("a fluid bears no shear, so its moment_rate must be isotropic; use physics.elastic, or pressure", 0)
      end
    end
    return { [p] = tensor.xx }
  end)
  return p, parts.sum(axes, function(a) return D[a](v[a]) end)
end

--- Hooke's law for an isotropic solid.
---@param axes string[]
---@param e Tensor strain rates
---@param modulus Term lam + 2 mu
---@param lam Term
---@param shear Term mu, as averaged for the shear stresses
---@return Tensor
function parts.hooke(axes, e, modulus, lam, shear)
  local rates = {}
  -- All normal stresses add their terms in one order, so that in a fluid they round alike. Any difference between them
  -- would stay for ever, and drive a flow that grows.
  for _, a in ipairs(axes) do
    rates[a .. a] = parts.sum(axes, function(b) return (b == a and modulus or lam) * e[b .. b] end)
  end
  for _, ab in ipairs(parts.shear_pairs(axes)) do rates[ab] = shear * e[ab] end
  return rates
end

--- The five stiffnesses about a symmetry axis, from Thomsen's parameters.
---@param axes string[]
---@return { c11: Expression, c13: Expression, c33: Expression, c55: Expression, c66: Expression } c, Expression rho
function parts.thomsen(axes)
  if #axes == 1 then error("anisotropy needs a 2D or 3D grid; use physics.elastic in 1D", 0) end
  local vp, vs, rho = parts.isotropic_materials(axes)
  local function parameter(name)
    return material(name, { above = -0.5, plausible = { -0.5, 2 }, hint = "it is a fraction, not a percentage" })
  end
  local epsilon, delta, gamma = parameter("epsilon"), parameter("delta"), #axes == 3 and parameter("gamma") or 0
  local vp2, vs2 = vp^2, vs^2
  local across, sideways, moveout = vp2 * (1 + 2 * epsilon), vs2 * (1 + 2 * gamma), vp2 * (1 + 2 * delta)
  local coupling = sqrt(max((vp2 - vs2) * (moveout - vs2), 0)) - vs2
  ensure(le(vs2, moveout), "delta is too low for this vp and vs: vp² (1 + 2 delta) must be at least vs²")
  -- The slack lets through a fluid, which lies on this bound.
  ensure(le(coupling^2, 1.00001 * vp2 * (#axes == 3 and across - sideways or across)),
    "this stiffness is not positive, so waves would grow; raise epsilon, or lower delta"
    .. (#axes == 3 and " or gamma" or ""))
  return { c11 = rho * across, c13 = rho * coupling, c33 = rho * vp2, c55 = rho * vs2, c66 = rho * sideways }, rho
end

return parts
