-- Isotropic elastic waves in solids, and in fluids where vs is 0. Materials: vp, vs, rho.

local parts = require("wavesmith.physics.parts")

return equations(function(axes)
  local vp, vs, rho = parts.isotropic_materials(axes)
  local modulus, mu = rho * vp^2, rho * vs^2
  local s, e = parts.solid(axes, rho)
  local rates = parts.hooke(axes, e, modulus, modulus - 2 * mu, harmonic(mu))
  for _, ab in ipairs(parts.components(axes)) do Dt[s[ab]] = rates[ab] end
end)
