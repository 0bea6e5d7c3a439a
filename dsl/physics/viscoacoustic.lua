-- Sound with attenuation. Materials: vp, rho, and qp unless the relaxation times are given.

local attenuation = require("wavesmith.physics.attenuation")
local parts = require("wavesmith.physics.parts")

---@param options { reference?: number, band?: number[], mechanisms?: integer|table }
---@return Equations
return function(options)
  local model = attenuation.read("physics.viscoacoustic", options, false)
  return equations(function(axes)
    local vp, rho = parts.speed("vp"), parts.density()
    local strengths = model.strengths and model.strengths.p
      or attenuation.strengths(model, attenuation.quality("qp", vp))
    local bulk = attenuation.moduli(model, rho * vp^2, strengths)
    local p, divergence = parts.fluid(axes, rho)

    local pressure_rate = -bulk.unrelaxed * divergence
    for l, rate in ipairs(model.rates) do
      local memory = field("rp" .. l, { unit = "Pa/s" })
      Dt[memory] = rate * bulk[l] * divergence - rate * memory
      pressure_rate = pressure_rate + memory
    end
    Dt[p] = pressure_rate
  end)
end
