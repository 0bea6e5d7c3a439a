-- Isotropic elastic waves with attenuation.
-- Materials: vp, vs, rho, and qp and qs unless the relaxation times are given.

local attenuation = require("wavesmith.physics.attenuation")
local parts = require("wavesmith.physics.parts")

--- Each as attenuation.moduli gives it: lam + 2 mu, mu on the nodes, and mu for the shear stresses.
---@param model Attenuation
---@param axes string[]
---@param vp Expression
---@param vs Expression
---@param rho Expression
---@return Term[] modulus, Term[] mu, Term[] shear
local function moduli(model, axes, vp, vs, rho)
  local given, elastic_mu = model.strengths, rho * vs^2
  local function of(elastic, strengths) return attenuation.moduli(model, elastic, strengths) end
  if not given then
    local qp, qs = attenuation.quality("qp", vp), attenuation.quality("qs", vs, #axes == 1 and 0 or nil)
    return of(rho * vp^2, attenuation.strengths(model, qp)), of(elastic_mu, attenuation.strengths(model, qs)),
      of(harmonic(elastic_mu), attenuation.strengths(model, harmonic(qs)))
  end
  local mu, shear = of(elastic_mu, given.s), of(harmonic(elastic_mu), given.s)
  if given.p then return of(rho * vp^2, given.p), mu, shear end
  local share = 2 - 2 / #axes -- lam + 2 mu is the bulk modulus of the grid's axes, plus this much of mu
  local modulus = of(rho * vp^2 - share * elastic_mu, given.bulk)
  for key, bulk in pairs(modulus) do modulus[key] = bulk + share * mu[key] end
  return modulus, mu, shear
end

---@param options { reference?: number, band?: number[], mechanisms?: integer|table }
---@return Equations
return function(options)
  local model = attenuation.read("physics.viscoelastic", options, true)
  return equations(function(axes)
    local vp, vs, rho = parts.isotropic_materials(axes)
    local modulus, mu, shear = moduli(model, axes, vp, vs, rho)
    local s, e = parts.solid(axes, rho)
    local function hooke(key, factor)
      return parts.hooke(axes, e, factor * modulus[key], factor * (modulus[key] - 2 * mu[key]), factor * shear[key])
    end

    local stress_rates = hooke("unrelaxed", 1)
    for l, rate in ipairs(model.rates) do
      local memory, drive = parts.tensor_field(axes, "r%s" .. l, "Pa/s"), hooke(l, -rate)
      for _, ab in ipairs(parts.components(axes)) do
        Dt[memory[ab]] = drive[ab] - rate * memory[ab]
        stress_rates[ab] = stress_rates[ab] + memory[ab]
      end
    end
    for _, ab in ipairs(parts.components(axes)) do Dt[s[ab]] = stress_rates[ab] end
  end)
end
