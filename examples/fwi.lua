-- Full-waveform inversion between two wells: finds a fast and a slow body, from a uniform start.
--
--   wavesmith run examples/fwi.lua
--
-- See model_vp.png and misfit.png. With observed data on disk, give the table of `invert` to the simulation as its key
-- `inversion`, return it, and use `wavesmith invert`.

local function bump(x, z, at_x, at_z) return math.exp(-(((x - at_x)^2 + (z - at_z)^2) / 110^2)^2) end
local function true_vp(x, z) return 2000 + 300 * bump(x, z, 300, 270) - 250 * bump(x, z, 500, 530) end

local start = simulation {
  equations = physics.acoustic,
  grid      = { nx = 81, nz = 81, spacing = 10 },
  model     = { vp = 2000, rho = 1800 },
  boundary  = { all = absorb(10) },
  time      = { duration = 0.75, sample = 0.004 },
  shots     = shots_at(line({ 20, 50 }, { 20, 750 }, 6), { wavelet = ricker(12), pressure = 1e6 }),
  receivers = line({ 780, 10 }, { 780, 790 }, 40),
  record    = { "p" },
}

local found = start:invert {
  observed   = start:with { model = { vp = true_vp, rho = 1800 } }:run { out = false },
  bounds     = { vp = { 1600, 2500 } },
  mask       = function(x) return x > 60 and x < 740 and 1 or 0 end,
  iterations = option("iterations", 10),
  stages     = { { low_pass = 8, smoothing = 40 }, { smoothing = 20 } },
}

local before, after = 0, 0
for i = 1, 81 do
  for k = 1, 81 do
    local exact = true_vp(10 * (i - 1), 10 * (k - 1))
    before, after = before + (2000 - exact)^2, after + (found.model_vp[i][k] - exact)^2
  end
end
print(("misfit: %.4g -> %.4g"):format(found.initial_misfit, found.misfit))
print(("vp error: %.1f -> %.1f m/s"):format(math.sqrt(before) / 81, math.sqrt(after) / 81))
