-- Geophones on hills, over a tunnel. The grid follows the ground, so sources and receivers may lie right on it.
-- The tunnel is of vacuum cells, which have no density and no speeds.

--- The depth of the ground below the top of the grid.
local function ground(x) return 70 + 35 * sin(x / 90) + 15 * sin(x / 37) end

local function rock(value)
  return function(x, z) return (x - 650)^2 + (z - 220)^2 < 30^2 and 0 or value end
end

local receivers = {}
for x = 50, 950, 10 do table.insert(receivers, { x, ground(x) }) end

return simulation {
  equations  = physics.elastic,
  grid       = { nx = 201, nz = 81, spacing = 5 },
  topography = ground,
  model      = { vp = rock(3000), vs = rock(1732), rho = rock(2200) },
  boundary   = { all = absorb(20), top = "free" },
  time       = { duration = 0.7, sample = 0.001 },
  sources    = { { at = { 300, ground(300) }, wavelet = ricker(12), force = { 0, 1e6 } } },
  receivers  = receivers,
  record     = { "vx", "vz" },
  snapshots  = option("snapshots", true) and { fields = { "vz" }, every = 0.07 },
}
