-- Sound in a wind at Mach 0.5. The flow ties each field to its own derivative, so the step is Runge-Kutta's.

local mach = option("mach", 0.5)

local euler = equations(function()
  local vx, vz, p = field("vx", "x"), field("vz", "z"), field("p")
  local c, rho = material("c", { above = 0 }), material("rho", { above = 0 })
  local wind = mach * c
  Dt[vx] = -wind * Dx(vx) - Dx(p) / rho
  Dt[vz] = -wind * Dx(vz) - Dz(p) / rho
  Dt[p] = -wind * Dx(p) - rho * c^2 * (Dx(vx) + Dz(vz))
end)

return simulation {
  equations = euler,
  order     = option("order", 8),
  grid      = { nx = 201, nz = 121, spacing = 0.25 },
  model     = { c = 340, rho = 1.2 },
  boundary  = { all = absorb(20) },
  time      = { duration = 0.18, sample = 0.0005, method = "rk4" },
  sources   = { { at = { 20, 15 }, wavelet = ricker(50), into = { p = 1 } } },
  receivers = line({ 5, 5 }, { 45, 5 }, 41),
  record    = { "p" },
  snapshots = { fields = { "p" }, every = 0.03 },
}
