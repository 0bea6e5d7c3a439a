-- A script that does its own work: it runs one problem at several orders and prints the error of each.

local pulse = simulation {
  equations = physics.acoustic,
  precision = "float64",
  grid      = { nx = 301, spacing = 10 },
  model     = { vp = 2000, rho = 1000 },
  boundary  = { all = absorb(20) },
  time      = { duration = 1.3, dt = 0.0001, sample = 0.002 },
  sources   = { { at = { 500 }, wavelet = ricker(10), pressure = 1 } },
  receivers = { { 2500 } },
  record    = { "p" },
}

-- In 1D the wavelet arrives unchanged, half of it going each way.
local function exact(t) return ricker(10)(t - 1) / (2 * 2000) end

for _, order in ipairs { 2, 4, 8 } do
  local results = pulse:with { order = order }:run { out = false }
  local difference, size = 0, 0
  for k, value in ipairs(results.p[1][1]) do
    local wanted = exact((k - 1) * results.report.sample)
    difference, size = difference + (value - wanted)^2, size + wanted^2
  end
  print(("order %d: %.3f%%"):format(order, 100 * sqrt(difference / size)))
end
