-- Reverse-time migration of a dipping bed, a fault and a small body, in a smooth background.
--
--   wavesmith run     examples/rtm.lua reflectors=true --out data
--   wavesmith migrate examples/rtm.lua --observed data --by vp
--   wavesmith migrate examples/rtm.lua --observed data --by vp --iterations 8      # least squares

local reflectors = option("reflectors", false)

local function vp(x, z)
  local smooth = 1800 + 0.6 * z
  local bed = math.abs(z - 260 - 0.1 * x) < 12 or math.abs(z - (x < 800 and 620 or 690)) < 12
  local body = (x - 500)^2 + (z - 470)^2 < 20^2
  return reflectors and (bed or body) and 1.08 * smooth or smooth
end

return simulation {
  equations = physics.acoustic,
  grid      = { nx = 161, nz = 81, spacing = 10 },
  model     = { vp = vp, rho = 2000 },
  boundary  = { all = absorb(12, { speed = 2400 }) },
  time      = { duration = 1.1, dt = 0.002, sample = 0.004 },
  shots     = shots_at(line({ 100, 10 }, { 1500, 10 }, option("shots", 8)), { wavelet = ricker(15), pressure = 1e6 }),
  receivers = line({ 0, 10 }, { 1600, 10 }, 81),
  record    = { "p" },
  -- It mutes the survey's own imprint, and makes up for the weaker waves at depth.
  inversion = { mask = function(_, z) return math.max(z - 100, 0) / 700 end },
}
