-- Elastic waves in a medium with a vertical axis of symmetry.
-- Materials: vp and vs along that axis, rho, epsilon, delta, and in 3D gamma.

local parts = require("wavesmith.physics.parts")

return equations(function(axes)
  local c, rho = parts.thomsen(axes)
  local s, e = parts.solid(axes, rho)
  local c12, eyy = c.c11 - 2 * c.c66, e.yy or 0

  Dt[s.xx] = c.c11 * e.xx + c12 * eyy + c.c13 * e.zz
  Dt[s.zz] = c.c13 * e.xx + c.c13 * eyy + c.c33 * e.zz
  Dt[s.xz] = harmonic(c.c55) * e.xz
  if #axes == 3 then
    Dt[s.yy] = c12 * e.xx + c.c11 * eyy + c.c13 * e.zz
    Dt[s.yz] = harmonic(c.c55) * e.yz
    Dt[s.xy] = harmonic(c.c66) * e.xy
  end
end)
