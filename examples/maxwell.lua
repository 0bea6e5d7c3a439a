-- Ground-penetrating radar: Maxwell's equations in TM mode, over damp ground with a buried metal pipe.

local ground = option("conductivity", 0.002)

local function conductivity(x, z)
  if (x - 2.5)^2 + (z - 1)^2 < 0.1^2 then return 100 end
  return z < 0 and 0 or ground
end

return simulation {
  equations = physics.maxwell,
  grid      = { nx = 251, nz = 126, spacing = 0.02, origin = { 0, -0.5 } },
  model     = { permittivity = function(_, z) return z < 0 and 1 or 6 end, conductivity = conductivity },
  boundary  = { all = absorb(20) },
  time      = { duration = 40e-9, sample = 0.1e-9 },
  sources   = { { at = { 2, 0 }, wavelet = ricker(250e6), current = 1 } },
  receivers = line({ 0.2, 0 }, { 4.8, 0 }, 116),
  record    = { "ey" },
  snapshots = { fields = { "ey" }, every = 4e-9 },
}
