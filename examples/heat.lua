-- Heat flows through a metal plate, between a hot edge and a cold one, around an insulating disc.

local diffusion = equations(function()
  local temperature = field("T", { unit = "°C" })
  local kappa = material("kappa", { unit = "m²/s", min = 0 })
  Next[temperature] = temperature + dt * (Dx(kappa * Dx(temperature)) + Dz(kappa * Dz(temperature)))
end)

local h, copper, radius = 0.001, 1.1e-4, option("radius", 0.012)

return simulation {
  equations = diffusion,
  order     = 2,
  grid      = { nx = 101, nz = 61, spacing = h },
  model     = { kappa = function(x, z) return (x - 0.04)^2 + (z - 0.03)^2 < radius^2 and copper / 100 or copper end },
  boundary  = { all = "mirror", left = fixed { T = 100 }, right = fixed { T = 0 } },
  time      = { duration = option("duration", 20), dt = 0.002 }, -- stable up to h² / (4 kappa)
  snapshots = { fields = { "T" }, every = 4 },
  final     = { "T" },
}
