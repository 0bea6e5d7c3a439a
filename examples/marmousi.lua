-- An ocean-bottom survey over elastic Marmousi-II, 500 x 174 cells of 20 m.
--
--   wavesmith run examples/marmousi.lua folder=PATH shots=100 --format segy
--
-- PATH holds marmousi_II_marine.vp, .vs and .rho, as in github.com/daniel-koehn/DENISE-Benchmark.

local stem = ("%s/marmousi_II_%s."):format(option("folder"), option("model", "marine"))
local count = option("shots", 1)
local positions = count == 1 and { { 5000, 40 } } or line({ 800, 40 }, { 8720, 40 }, count)

return simulation {
  equations = physics.elastic,
  order     = option("order", 4),
  grid      = { nx = 500, nz = 174, spacing = 20 },
  model     = { vp = stem .. "vp", vs = stem .. "vs", rho = stem .. "rho" },
  boundary  = { all = absorb(20), top = "free" },
  time      = { duration = option("duration", 6), sample = 0.006 },
  shots     = shots_at(positions, { wavelet = ricker(option("frequency", 3)), pressure = 1e9 }),
  receivers = line({ 800, 460 }, { 8780, 460 }, 400),
  record    = { "vx", "vz", "p" },
}
