-- SH waves, which move the ground out of the plane. A soft bed traps them as Love waves.

local thickness = option("thickness", 10)

return simulation {
  equations = physics.sh,
  grid      = { nx = 401, nz = 101, spacing = 0.5 },
  model     = { vs = function(_, z) return z < thickness and 200 or 400 end, rho = 1900 },
  boundary  = { all = absorb(20), top = "free" },
  time      = { duration = 1, sample = 0.001 },
  sources   = { { at = { 10, 0 }, wavelet = ricker(20), force = 1e3 } },
  receivers = line({ 20, 0 }, { 190, 0 }, 86),
  record    = { "vy" },
}
