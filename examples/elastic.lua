-- The 2D elastic equations written out: a starting point for changing a term.

local elastic = equations(function()
  local vx, vz = field("vx", "x"), field("vz", "z") -- half a cell along the axes named
  local sxx, szz, sxz = field("sxx"), field("szz"), field("sxz", "xz")
  local vp, vs, rho = material("vp"), material("vs"), material("rho", { unit = "kg/m³", above = 0 })
  local mu = rho * vs^2
  local lam = rho * vp^2 - 2 * mu
  ensure(le(0, lam + 2 * mu / 3), "vs is too high for vp")

  Dt[vx]  = (Dx(sxx) + Dz(sxz)) / rho
  Dt[vz]  = (Dx(sxz) + Dz(szz)) / rho
  Dt[sxx] = (lam + 2 * mu) * Dx(vx) + lam * Dz(vz)
  Dt[szz] = lam * Dx(vx) + (lam + 2 * mu) * Dz(vz)
  Dt[sxz] = harmonic(mu) * (Dz(vx) + Dx(vz))

  observable("p", -(sxx + szz) / 2)
  traction("z", { szz, sxz })
  source("force", function(e) return { [vx] = e[1] / rho, [vz] = e[2] / rho } end)
end)

return simulation {
  equations = option("stock", false) and physics.elastic or elastic,
  order     = option("order", 4),
  grid      = { nx = 301, nz = 121, spacing = 10 },
  model     = { vp = 3000, vs = 1732, rho = 2200 },
  boundary  = { all = absorb(20), top = "free" },
  time      = { duration = 1.5, sample = 0.002 },
  sources   = { { at = { 500, 40 }, wavelet = ricker(8), force = { 0, 1e9 } } },
  receivers = line({ 600, 0 }, { 2900, 0 }, 116),
  record    = { "vx", "vz" },
}
