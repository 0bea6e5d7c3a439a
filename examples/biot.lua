-- Biot's poroelasticity: a water-filled sandstone carries a fast P wave, an S wave and a slow P wave.
-- Darcy drag turns the slow wave into diffusion; viscosity=0 lets it travel.

local biot = equations(function()
  local vx, vz = field("vx", "x", { unit = "m/s" }), field("vz", "z", { unit = "m/s" })
  local qx, qz = field("qx", "x", { unit = "m/s" }), field("qz", "z", { unit = "m/s" }) -- Darcy flux
  local sxx, szz, sxz = field("sxx"), field("szz"), field("sxz", "xz") -- total stress
  local p = field("p", { unit = "Pa" }) -- pore pressure

  local function positive(name, unit) return material(name, { unit = unit, above = 0 }) end
  local k_grain, k_frame, k_fluid = positive("k_grain", "Pa"), positive("k_frame", "Pa"), positive("k_fluid", "Pa")
  local rho_grain, rho_fluid = positive("rho_grain", "kg/m³"), positive("rho_fluid", "kg/m³")
  local mu, permeability = positive("mu", "Pa"), positive("permeability", "m²")
  local porosity, tortuosity = material("porosity", { above = 0, max = 1 }), material("tortuosity", { min = 1 })
  local drag = material("viscosity", { unit = "Pa s", min = 0 }) / permeability
  ensure(le(k_frame, (1 - porosity) * k_grain), "k_frame is stiffer than its grains allow")

  local alpha = 1 - k_frame / k_grain
  local storage = 1 / ((alpha - porosity) / k_grain + porosity / k_fluid)
  local lam = k_frame - 2 * mu / 3 + alpha^2 * storage
  local rho, rho_flow = (1 - porosity) * rho_grain + porosity * rho_fluid, tortuosity * rho_fluid / porosity
  local determinant = rho * rho_flow - rho_fluid^2

  local function accelerate(v, q, on_bulk, pressure_gradient)
    local on_fluid = -pressure_gradient - drag * q
    Dt[v] = (rho_flow * on_bulk - rho_fluid * on_fluid) / determinant
    Dt[q] = (rho * on_fluid - rho_fluid * on_bulk) / determinant
  end
  accelerate(vx, qx, Dx(sxx) + Dz(sxz), Dx(p))
  accelerate(vz, qz, Dx(sxz) + Dz(szz), Dz(p))

  local outflow = Dx(qx) + Dz(qz)
  Dt[sxx] = (lam + 2 * mu) * Dx(vx) + lam * Dz(vz) + alpha * storage * outflow
  Dt[szz] = lam * Dx(vx) + (lam + 2 * mu) * Dz(vz) + alpha * storage * outflow
  Dt[sxz] = harmonic(mu) * (Dz(vx) + Dx(vz))
  Dt[p]   = -storage * (alpha * (Dx(vx) + Dz(vz)) + outflow)

  -- Fluid volume injected each second.
  source("injection", function(rate)
    return { [p] = storage * rate, [sxx] = -alpha * storage * rate, [szz] = -alpha * storage * rate }
  end)
end)

return simulation {
  equations = biot,
  grid      = { nx = 241, nz = 241, spacing = 0.025 },
  model     = {
    k_grain = 36e9, k_frame = 9e9, k_fluid = 2.25e9, mu = 7e9, rho_grain = 2650, rho_fluid = 1000,
    porosity = 0.25, tortuosity = 2, permeability = 1e-11, viscosity = option("viscosity", 1e-3),
  },
  boundary  = { all = absorb(20) },
  time      = { duration = 0.004, sample = 1e-5 },
  sources   = { { at = { 3, 3 }, wavelet = ricker(2500), injection = 1e-3 } },
  receivers = line({ 3.5, 3 }, { 5.5, 3 }, 41),
  record    = { "p", "vx" },
  snapshots = { fields = { "p" }, every = 0.0004 },
}
