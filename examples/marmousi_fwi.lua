-- Elastic full-waveform inversion of Marmousi-II, from a model that varies only with depth. It is meant for a GPU;
-- coarsen=2 shots=6 iterations=8 makes a case for a few cores.
--
--   wavesmith run examples/marmousi_fwi.lua folder=PATH
--
-- PATH holds marmousi_II_marine and marmousi_II_start_1D, each as .vp, .vs and .rho, as in
-- github.com/daniel-koehn/DENISE-Benchmark.

local folder, coarsen = option("folder"), option("coarsen", 1)
local spacing, frequency = 20 * coarsen, option("frequency", 3) / coarsen
local nx, nz, first_rock = 500 // coarsen, 174 // coarsen, 21 // coarsen + 2
local sea_floor = (first_rock - 1) * spacing

local function read_model(name)
  local model = {}
  for _, material in ipairs { "vp", "vs", "rho" } do
    local path = ("%s/marmousi_II_%s.%s"):format(folder, name, material)
    local fine, columns = read_array(path, { shape = { 500, 174 } }), {}
    for i = 1, nx do
      local from, column = fine[(i - 1) * coarsen + 1], {}
      for k = 1, nz do column[k] = from[(k - 1) * coarsen + 1] end
      columns[i] = column
    end
    model[material] = columns
  end
  return model
end

local truth, start = read_model("marine"), read_model(option("start", "start_1D"))

local survey = simulation {
  equations = physics.elastic,
  grid      = { nx = nx, nz = nz, spacing = spacing },
  model     = truth,
  boundary  = { all = absorb(20 // coarsen, { speed = 4800 }), top = "free" },
  time      = { duration = option("duration", 6), dt = 0.002 * coarsen, sample = 0.012 * coarsen },
  shots     = shots_at(line({ 800, 40 }, { 8720, 40 }, option("shots", 25)),
                       { wavelet = ricker(frequency), pressure = 1e9 }),
  receivers = line({ 800, 460 }, { 8780, 460 }, 400 // coarsen),
  record    = { "vx", "vz" },
}

local found = survey:with { model = start }:invert {
  observed   = survey:run { out = false },
  bounds     = { vp = { 1400, 4800 }, vs = { 500, 2900 }, rho = { 1000, 2700 } },
  -- The water is known. Deeper cells get less of the waves, so their gradient counts for more.
  mask       = function(_, z) return z < sea_floor and 0 or (z / 1000)^2 end,
  iterations = option("iterations", 16),
  stages     = {
    { low_pass = 0.18 * frequency, smoothing = { 900 / frequency, 450 / frequency } },
    { low_pass = 0.3 * frequency, smoothing = { 600 / frequency, 300 / frequency } },
    { low_pass = 0.5 * frequency, smoothing = { 360 / frequency, 180 / frequency } },
    { low_pass = 0.75 * frequency, smoothing = { 240 / frequency, 120 / frequency } },
    { low_pass = 1.1 * frequency, smoothing = { 120 / frequency, 60 / frequency } },
    { smoothing = { 90 / frequency, 45 / frequency } },
  },
}

--- The root of the mean square, below the sea floor.
local function error_of(values, material)
  local sum = 0
  for i = 1, nx do
    local column, exact = values[i], truth[material][i]
    for k = first_rock, nz do sum = sum + (column[k] - exact[k])^2 end
  end
  return math.sqrt(sum / nx / (nz - first_rock + 1))
end

print(("misfit: %.4g -> %.4g, cut by %.1f%%"):format(found.initial_misfit, found.misfit,
  100 * (1 - found.misfit / found.initial_misfit)))
for _, material in ipairs { "vp", "vs", "rho" } do
  print(("%s error: %.1f -> %.1f"):format(material, error_of(start[material], material),
    error_of(found["model_" .. material], material)))
end
print(("%d iterations, %.1f s of stepping"):format(#found.misfits, found.report.stepping_seconds))
