-- SH waves, which move the ground along y, out of the grid's plane. A soft layer traps them as Love waves.
-- Materials: vs, rho.

local check = require("wavesmith.check")
local parts = require("wavesmith.physics.parts")

return equations(function(axes)
  if #axes == 3 then error("SH waves are apart from the others only in 1D and 2D; use physics.elastic in 3D", 0) end
  local vs, rho = parts.speed("vs"), parts.density()
  local vy, uy = field("vy", { unit = "m/s" }), field("uy", { unit = "m" })
  local mu, buoyancy, s = harmonic(rho * vs^2), parts.inverse(rho), {}
  for _, a in ipairs(axes) do s[a] = field("s" .. parts.pair(a, "y"), a, { unit = "Pa" }) end

  Dt[vy] = buoyancy * parts.sum(axes, function(a) return parts.D[a](s[a]) end)
  Dt[uy] = vy
  for _, a in ipairs(axes) do
    Dt[s[a]] = mu * parts.D[a](vy)
    traction(a, { s[a] })
    observable("e" .. parts.pair(a, "y"), parts.D[a](uy) / 2)
    observable("e" .. parts.pair(a, "y") .. "_rate", parts.D[a](vy) / 2, { unit = "1/s" })
  end

  source("force", function(amount) return { [vy] = check.argument(amount, "force"):number() * buoyancy } end)
end)
