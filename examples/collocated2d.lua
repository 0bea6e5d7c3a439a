-- The classroom scheme: every elastic field on the same nodes, with centred fourth-order differences.
-- An explosion goes off in the middle of a square of `size` nodes a side, whose outer two stay at rest.
--
-- vz.npy has two rows of receivers: first the surface seismograms, then a row at the source's depth, whose
-- samples 0, 100, 200 ... are the profiles across the wavefield.

local collocated = equations(function()
  local vx, vz, sxx, szz, sxz = field("vx"), field("vz"), field("sxx"), field("szz"), field("sxz")
  local lam, mu, rho = material("lam"), material("mu"), material("rho")

  Dt[vx]  = (Dx(sxx) + Dz(sxz)) / rho
  Dt[vz]  = (Dx(sxz) + Dz(szz)) / rho
  Dt[sxx] = (lam + 2 * mu) * Dx(vx) + lam * Dz(vz)
  Dt[szz] = lam * Dx(vx) + (lam + 2 * mu) * Dz(vz)
  Dt[sxz] = mu * (Dz(vx) + Dx(vz))
end)

local size, h = option("size", 1505), 5
local vp, vs, rho = 3000, 1500, 2000
local nodes, first, last, middle = size - 4, 2 * h, (size - 3) * h, size // 2 * h
local strength = 0.5e9 * h * h -- Pa/s in one cell, times its area

local receivers = line({ first, first }, { last, first }, nodes)
table.move(line({ first, middle }, { last, middle }, nodes), 1, nodes, nodes + 1, receivers)

return simulation {
  equations = collocated,
  grid      = { nx = nodes, nz = nodes, spacing = h, origin = first },
  model     = { lam = rho * (vp^2 - 2 * vs^2), mu = rho * vs^2, rho = rho },
  time      = { steps = option("steps", 1000), dt = 0.001 },
  sources   = { { at = { middle, middle }, wavelet = ricker(20, 0.0505), into = { sxx = strength, szz = strength } } },
  receivers = receivers,
  record    = { "vz" },
  snapshots = { fields = { "vz" }, every = 0.2 },
}
