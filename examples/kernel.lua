-- The sensitivity kernel of a travel time: by how many seconds the arrival moves for each m/s more in each cell.
-- At a finite frequency it is a band around the curved ray, and weaker on the ray itself.
--
--   wavesmith gradient examples/kernel.lua --by vp

--- A delay of d changes a trace p by -d p', so d = -sum(p' dp) / sum(p'^2).
local function travel_time(results, about)
  local p, slope, norm = results.p[1], {}, 0
  for k = 1, #p do
    slope[k] = ((p[k + 1] or p[k]) - (p[k - 1] or p[k])) / (2 * about.sample)
    norm = norm + slope[k]^2
  end
  for k = 1, #p do slope[k] = -slope[k] / norm end
  return 0, { p = { slope } }
end

local gain = option("gain", 0.8)

return simulation {
  equations = physics.acoustic,
  grid      = { nx = 301, nz = 161, spacing = 10 },
  model     = { vp = function(_, z) return 2000 + gain * z end, rho = 2000 },
  boundary  = { all = absorb(20) },
  time      = { duration = 1.5, sample = 0.002 },
  sources   = { { at = { 300, 400 }, wavelet = ricker(option("frequency", 12)), pressure = 1e6 } },
  receivers = { { 2700, 400 } },
  record    = { "p" },
  loss      = travel_time,
}
