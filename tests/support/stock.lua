-- A tiny, rough case of a stock physics, in units that make everything near 1. `walls` counts from 1 to 4.

local name, dimensions, walls = option("physics"), option("dimensions", 2), option("walls", 1)
local solid = name ~= "acoustic" and name ~= "scalar" and name ~= "viscoacoustic"

local function rough(middle)
  return function(a, b, c) return middle * (1 + 0.1 * math.sin(0.71 * a + 1.37 * b + 0.9 * (c or 0) + 9 * middle)) end
end

local model = {}
for _, material in ipairs(({
  scalar = { "vp" }, acoustic = { "vp", "rho" }, viscoacoustic = { "vp", "rho", "qp" }, elastic = { "vp", "vs", "rho" },
  viscoelastic = { "vp", "vs", "rho", "qp", "qs" }, vti = { "vp", "vs", "rho", "epsilon", "delta", "gamma" },
  tti = { "vp", "vs", "rho", "epsilon", "delta", "gamma", "tilt", "azimuth" },
})[name]) do
  local middle = ({ vp = 2, vs = 1, rho = 1.3, qp = 40, qs = 30, epsilon = 0.2, delta = 0.05, gamma = 0.1, tilt = 30,
    azimuth = 20 })[material]
  if dimensions == 3 or material ~= "gamma" and material ~= "azimuth" then model[material] = rough(middle) end
end

local function point(x, y, z) return dimensions == 3 and { x, y, z } or { x, z } end
local function source(at, kind, value) return { at = at, wavelet = ricker(0.8, 0.4), delay = 0.03, [kind] = value } end

local near_top = point(2.3, 1.6, 0.4)
local sources = { source(near_top, "pressure", 2) }
if name ~= "scalar" then sources[2] = source(point(4, 2, 5.5), "force", point(1, -1, 2)) end
if solid then sources[3] = source(point(1.2, 3.1, 2), "moment_rate", { xx = 1, xz = 0.7 }) end

local attenuation = { reference = 0.2, band = { 0.05, 1 }, mechanisms = 2 }

return simulation {
  equations = name:find("visco") and physics[name](attenuation) or physics[name],
  order     = ({ 4, 2, 4, 6 })[walls],
  precision = option("precision", "float64"),
  grid      = { nx = 7, ny = dimensions == 3 and 5 or nil, nz = 13, spacing = 1 },
  model     = model,
  boundary  = ({
    { all = absorb(2), top = "free" },
    { all = sponge(2), left = "mirror", bottom = "mirror" },
    { all = "periodic", top = "free", bottom = absorb(3) },
    { all = "periodic", left = "zero", right = absorb(2) },
  })[walls],
  time      = { steps = option("steps", 9), dt = 0.1, sample = ({ 0.1, 0.07, 0.1, 0.13 })[walls],
                method = option("method", "leapfrog") },
  shots     = { { sources = sources }, { sources = { sources[1] }, receivers = { near_top } } },
  receivers = { near_top, point(5.1, 3.3, 7.7), point(0, 0, 0) },
  record    = name == "scalar" and { "p" } or { "p", "vx", "uz", solid and "sxz" or "div" },
  final     = not option("only_traces", false) and { name == "scalar" and "p" or "vz" } or nil,
}
