-- A hammer blow on three beds of rock. Leaves pictures of the model, the gathers and the wavefield.
--
--   wavesmith run examples/demo.lua order=8 frequency=12

--- A model of three values: a surface bed, a dipping one, and a basement that rises in the middle.
local function beds(surface, middle, basement)
  return function(x, z)
    if z < 250 + 0.05 * x then return surface end
    return z < 800 - 180 * exp(-((x - 1500) / 350)^2) and middle or basement
  end
end

return simulation {
  equations = physics.elastic,
  order     = option("order", 4),
  grid      = { nx = 301, nz = 151, spacing = 8 },
  model     = { vp = beds(2000, 2900, 4000), vs = beds(1150, 1650, 2300), rho = beds(1900, 2200, 2550) },
  boundary  = { all = absorb(20), top = "free" },
  time      = { duration = 1.4, sample = 0.002 },
  sources   = { { at = { 900, 0 }, wavelet = ricker(option("frequency", 10)), force = { 0, 1e6 } } },
  receivers = line({ 12, 0 }, { 2388, 0 }, 199),
  record    = { "vx", "vz" },
  snapshots = { fields = { "vz" }, every = 0.1 },
}
