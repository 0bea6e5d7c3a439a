-- Sound in a fluid of varying density. Materials: vp, rho.

local parts = require("wavesmith.physics.parts")

return equations(function(axes)
  local vp, rho = parts.speed("vp"), parts.density()
  local p, divergence = parts.fluid(axes, rho)
  Dt[p] = -rho * vp^2 * divergence
end)
